/* The thread pool on which tiletune's kernels run. One pool serves any number of libraries. */
#ifndef TILETUNE_POOL_H
#define TILETUNE_POOL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tiletune_pool tiletune_pool;

/* A pool of `threads` threads, of which the caller of a kernel is the first.
 *
 * `cores` is NULL, or one core for each thread. The creating thread is then pinned to cores[0]
 * until it destroys the pool. Returns NULL, with errno set, if a thread cannot be started or
 * pinned. A kernel that finds the pool in use by another thread, or is in a forked child, runs on
 * its caller alone. */
tiletune_pool* tiletune_pool_create(int threads, const int* cores);

/* Must call task(argument, i) once for each i below `count`, on any threads and in any order, and
 * return when all have finished. */
typedef void tiletune_parallel_for(void* context, void (*task)(void* argument, int i),
                                   void* argument, int count);

/* A pool that hands its work to the application's own threads, `threads` tasks at most a time. */
tiletune_pool* tiletune_pool_wrap(tiletune_parallel_for* parallel_for, void* context, int threads);

/* Whether each thread is still on the core that it was given. The system moves one whose core goes
 * offline. */
int tiletune_pool_is_pinned(const tiletune_pool* pool);

/* For tests of kernels: each thread then runs at least one item, however long it takes to wake.
 * It is not for a forked child. */
void tiletune_pool_use_every_thread(tiletune_pool* pool, int is_wanted);

/* Takes NULL too. */
void tiletune_pool_destroy(tiletune_pool* pool);

/* What follows is for generated code. */

typedef int32_t tiletune_kernel(void* const* bindings, intptr_t item, intptr_t slot);

/* Runs every item, at most `slots` at a time. Returns 0, or a status that an item returned.
 * A pool starts with a pointer to this function, so that kernels import no symbol. */
int32_t tiletune_pool_run(tiletune_pool* pool, tiletune_kernel* kernel, void* const* bindings,
                          int32_t items, int32_t slots);

#ifdef __cplusplus
}
#endif

#endif /* TILETUNE_POOL_H */
