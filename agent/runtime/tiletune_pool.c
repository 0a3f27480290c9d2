/* Layers follow each other within microseconds, so an idle thread spins briefly before it sleeps.
 * Thread i always takes item i first, and so finds its share of the weights in its own cache. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "tiletune_pool.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The copy in an exported library gives way to one that the application compiles. */
#ifdef TILETUNE_POOL_IS_WEAK
#pragma weak tiletune_pool_create
#pragma weak tiletune_pool_destroy
#pragma weak tiletune_pool_run
#pragma weak tiletune_pool_wrap
#endif

enum { kCacheLine = 64, kSpinsPerYield = 1 << 10, kSpinsBeforeSleep = 1 << 15 };

typedef struct {
  tiletune_kernel* kernel;
  void* const* bindings;
  int32_t items;
  int32_t slots;
  atomic_int next_item;
  atomic_int status;
} Work;

typedef struct {
  tiletune_pool* pool;
  pthread_t thread;
  int slot;
  int core; /* -1 for any. */
} Helper;

struct tiletune_pool {
  int32_t (*run)(tiletune_pool*, tiletune_kernel*, void* const*, int32_t, int32_t);
  int threads;
  tiletune_parallel_for* parallel_for;
  void* context;
  Helper* helpers;
  int helper_count;
  long process;       /* That has the helpers. */
  int pinned_creator; /* Its thread id, or 0. */
  cpu_set_t creator_cores;

  alignas(kCacheLine) atomic_int in_use;
  atomic_int sleepers;

  /* One cache line brings a helper both the signal and the work. No kernel means stop. */
  alignas(kCacheLine) atomic_uint generation;
  Work work;

  alignas(kCacheLine) atomic_int unfinished;
};

static void Spin(unsigned spins) {
  if (spins % kSpinsPerYield == kSpinsPerYield - 1) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  __asm__ volatile("yield");
#endif
}

static int PinTo(int core) {
  if (core < 0 || core >= CPU_SETSIZE) return EINVAL;
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  return sched_setaffinity(0, sizeof cores, &cores) == 0 ? 0 : errno;
}

static void RunSlot(void* argument, int slot) {
  Work* work = argument;
  if (slot >= work->slots) return;
  for (int item = slot; item < work->items; item = atomic_fetch_add(&work->next_item, 1)) {
    const int32_t status = work->kernel(work->bindings, item, slot);
    if (status != 0) atomic_store(&work->status, status);
    if (work->items == work->slots) return;
  }
}

static void AwaitWork(tiletune_pool* pool, unsigned seen) {
  for (unsigned spins = 0; atomic_load(&pool->generation) == seen; ++spins) {
    if (spins < kSpinsBeforeSleep) {
      Spin(spins);
    } else {
      atomic_fetch_add(&pool->sleepers, 1);
      syscall(SYS_futex, &pool->generation, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
      atomic_fetch_sub(&pool->sleepers, 1);
    }
  }
}

static void* HelperMain(void* argument) {
  const Helper* helper = argument;
  tiletune_pool* pool = helper->pool;
  const int error = helper->core == -1 ? 0 : PinTo(helper->core);
  if (error != 0) atomic_store(&pool->work.status, error);
  for (unsigned seen = 0;; ++seen) {
    atomic_fetch_sub(&pool->unfinished, 1);
    AwaitWork(pool, seen);
    if (pool->work.kernel == NULL) return NULL;
    RunSlot(&pool->work, helper->slot);
  }
}

static void WakeHelpers(tiletune_pool* pool) {
  atomic_store_explicit(&pool->unfinished, pool->helper_count, memory_order_relaxed);
  atomic_fetch_add(&pool->generation, 1);
  if (atomic_load(&pool->sleepers) > 0) {
    syscall(SYS_futex, &pool->generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
  }
}

/* A forked child has its parent's pool, and none of the threads. */
static int HasHelpers(const tiletune_pool* pool) { return pool->process == syscall(SYS_getpid); }

/* Returns whether there are any. Only a long wait asks, so that a run makes no system call. */
static int AwaitHelpers(tiletune_pool* pool) {
  for (unsigned spins = 0; atomic_load(&pool->unfinished) > 0; ++spins) {
    if (spins == kSpinsPerYield && !HasHelpers(pool)) return 0;
    Spin(spins);
  }
  return 1;
}

int32_t tiletune_pool_run(tiletune_pool* pool, tiletune_kernel* kernel, void* const* bindings,
                          int32_t items, int32_t slots) {
  if (pool != NULL && slots > pool->threads) slots = pool->threads;
  if (pool != NULL && slots > 1 && pool->parallel_for != NULL) {
    Work work = {kernel, bindings, items, slots, slots, 0};
    pool->parallel_for(pool->context, RunSlot, &work, slots);
    return atomic_load(&work.status);
  }
  if (pool != NULL && slots > 1 && atomic_exchange(&pool->in_use, 1) == 0) {
    pool->work = (Work){kernel, bindings, items, slots, slots, 0};
    WakeHelpers(pool);
    RunSlot(&pool->work, 0);
    if (!AwaitHelpers(pool)) {
      /* The pool stays in use, so later kernels run on their callers at once. */
      for (int slot = 1; slot < slots; ++slot) RunSlot(&pool->work, slot);
      return atomic_load(&pool->work.status);
    }
    const int32_t status = atomic_load(&pool->work.status);
    atomic_store_explicit(&pool->in_use, 0, memory_order_release);
    return status;
  }
  for (int item = 0; item < items; ++item) {
    const int32_t status = kernel(bindings, item, 0);
    if (status != 0) return status;
  }
  return 0;
}

tiletune_pool* tiletune_pool_wrap(tiletune_parallel_for* parallel_for, void* context, int threads) {
  void* memory = NULL;
  const int error =
      threads < 1 ? EINVAL : posix_memalign(&memory, kCacheLine, sizeof(tiletune_pool));
  if (error != 0) {
    errno = error;
    return NULL;
  }
  tiletune_pool* pool = memory;
  *pool = (tiletune_pool){.run = tiletune_pool_run,
                          .threads = parallel_for == NULL ? 1 : threads,
                          .parallel_for = parallel_for,
                          .context = context};
  return pool;
}

/* Returns 0 or an errno. */
static int StartThreads(tiletune_pool* pool, const int* cores) {
  pool->process = syscall(SYS_getpid);
  pool->helpers = calloc((size_t)pool->threads, sizeof(Helper));
  if (pool->helpers == NULL) return ENOMEM;
  for (int slot = 1; slot < pool->threads; ++slot) {
    if (cores != NULL && cores[slot] < 0) return EINVAL;
    Helper* helper = &pool->helpers[slot - 1];
    *helper = (Helper){.pool = pool, .slot = slot, .core = cores == NULL ? -1 : cores[slot]};
    atomic_store(&pool->unfinished, 1);
    const int error = pthread_create(&helper->thread, NULL, HelperMain, helper);
    if (error != 0) return error;
    ++pool->helper_count;
    AwaitHelpers(pool);
    if (atomic_load(&pool->work.status) != 0) return atomic_load(&pool->work.status);
  }
  if (cores == NULL) return 0;
  if (sched_getaffinity(0, sizeof pool->creator_cores, &pool->creator_cores) != 0) return errno;
  pool->pinned_creator = (int)syscall(SYS_gettid);
  return PinTo(cores[0]);
}

tiletune_pool* tiletune_pool_create(int threads, const int* cores) {
  tiletune_pool* pool = tiletune_pool_wrap(NULL, NULL, threads);
  if (pool == NULL) return NULL;
  pool->threads = threads;
  const int error = StartThreads(pool, cores);
  if (error == 0) return pool;
  tiletune_pool_destroy(pool);
  errno = error;
  return NULL;
}

void tiletune_pool_destroy(tiletune_pool* pool) {
  if (pool == NULL) return;
  pool->work.kernel = NULL;
  WakeHelpers(pool);
  for (int i = 0; i < pool->helper_count && HasHelpers(pool); ++i)
    pthread_join(pool->helpers[i].thread, NULL);
  if (pool->pinned_creator == (int)syscall(SYS_gettid)) {
    sched_setaffinity(0, sizeof pool->creator_cores, &pool->creator_cores);
  }
  free(pool->helpers);
  free(pool);
}
