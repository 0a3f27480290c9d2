/* Layers follow each other within microseconds, so an idle thread spins briefly before it sleeps.
 *
 * Thread i tries item i first, and so finds its share of the weights in its own cache. Then threads
 * take items as they come free, and last those whose own thread has not come. So a run never waits
 * for a thread to wake. Nor does a thread on a slow core take an item that would keep the others
 * waiting: each learns its speed from the runs so far. */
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
#include <time.h>
#include <unistd.h>

/* The copy in an exported library gives way to one that the application compiles. */
#ifdef TILETUNE_POOL_IS_WEAK
#pragma weak tiletune_pool_create
#pragma weak tiletune_pool_destroy
#pragma weak tiletune_pool_is_pinned
#pragma weak tiletune_pool_run
#pragma weak tiletune_pool_use_every_thread
#pragma weak tiletune_pool_wrap
#endif

enum {
  kCacheLine = 64,
  kSpinsPerYield = 1 << 10,
  kSpinsBeforeSleep = 1 << 15,
  /* So many threads have an item of their own. */
  kMaxOwners = 32,
  /* A slow thread that has sat out so many runs tries again, as it may be on another core by now.
   */
  kRunsBeforeRetry = 256,
  /* Speeds are summed in such parts of the caller's. */
  kSpeedParts = 16,
  /* In `members`: whether helpers may join, and what each adds. */
  kIsOpen = 1,
  kOneMember = 2,
};

typedef struct {
  tiletune_kernel* kernel;
  void* const* bindings;
  int32_t items;
  int32_t slots;
  int uses_every_thread;
} Work;

typedef struct {
  /* A bit for each owned item that nobody has taken. */
  atomic_uint owned;
  atomic_int next_item;
  atomic_int status;
} Progress;

typedef struct {
  alignas(kCacheLine) tiletune_pool* pool;
  pthread_t thread;
  int id;
  int slot;
  int core; /* -1 for any. */
  /* Beside the caller's. */
  float speed;
  int speed_parts;
  int runs_sat_out;
  /* What an item took it in that run. */
  unsigned timed_run;
  float item_seconds;
} Helper;

struct tiletune_pool {
  int32_t (*run)(tiletune_pool*, tiletune_kernel*, void* const*, int32_t, int32_t);
  int threads;
  int uses_every_thread;
  tiletune_parallel_for* parallel_for;
  void* context;
  Helper* helpers;
  int helper_count;
  long process;       /* That has the helpers. */
  int pinned_creator; /* Its thread id, or 0. */
  int creator_core;
  cpu_set_t creator_cores;

  alignas(kCacheLine) atomic_int in_use;
  atomic_int sleepers;
  float latest_item_seconds;

  /* One cache line brings a helper both the signal and the work. */
  alignas(kCacheLine) atomic_uint generation;
  atomic_int is_stopping;
  atomic_int all_speed_parts;
  Work work;
  unsigned run_number;
  /* What an item took the caller in the run before, or 0. */
  float item_seconds;

  alignas(kCacheLine) atomic_int members;
  Progress progress;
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

static int Owners(const Work* work) { return work->slots < kMaxOwners ? work->slots : kMaxOwners; }

static void StartProgress(Progress* progress, const Work* work) {
  atomic_store_explicit(&progress->owned, ~0U >> (kMaxOwners - Owners(work)), memory_order_relaxed);
  atomic_store_explicit(&progress->next_item, Owners(work), memory_order_relaxed);
  atomic_store_explicit(&progress->status, 0, memory_order_relaxed);
}

static int TakeOwned(Progress* progress, int item) {
  return (atomic_fetch_and(&progress->owned, ~(1U << item)) >> item & 1) != 0;
}

/* Returns -1 unless at least `fewest` are left. */
static int TakeItem(const Work* work, Progress* progress, int slot, int fewest) {
  unsigned owned = atomic_load(&progress->owned);
  const int unowned = work->items - atomic_load(&progress->next_item);
  int left = unowned > 0 ? unowned : 0;
  for (unsigned bits = owned; bits != 0 && left < fewest; bits &= bits - 1) ++left;
  if (left < fewest) return -1;
  if (slot < kMaxOwners && (owned >> slot & 1) != 0 && TakeOwned(progress, slot)) return slot;
  const int next = unowned > 0 ? atomic_fetch_add(&progress->next_item, 1) : work->items;
  if (next < work->items) return next;
  while (!work->uses_every_thread && (owned = atomic_load(&progress->owned)) != 0) {
    /* The last threads are the slowest. */
    const int last = kMaxOwners - 1 - __builtin_clz(owned);
    if (TakeOwned(progress, last)) return last;
  }
  return -1;
}

/* Returns the seconds that each took, or 0 if it got none. */
static float RunItems(const Work* work, Progress* progress, int slot, int fewest) {
  struct timespec start;
  struct timespec end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  int count = 0;
  for (int item = 0; (item = TakeItem(work, progress, slot, fewest)) >= 0; ++count) {
    const int32_t status = work->kernel(work->bindings, item, slot);
    if (status != 0) atomic_store(&progress->status, status);
  }
  if (count == 0) return 0;
  clock_gettime(CLOCK_MONOTONIC, &end);
  return ((float)(int)(end.tv_sec - start.tv_sec) +
          1e-9F * (float)(int)(end.tv_nsec - start.tv_nsec)) /
         (float)count;
}

static void LearnSpeed(Helper* helper) {
  tiletune_pool* pool = helper->pool;
  if (helper->timed_run + 1 != pool->run_number || helper->item_seconds <= 0 ||
      pool->item_seconds <= 0)
    return;
  float seen = pool->item_seconds / helper->item_seconds;
  if (seen > 2) seen = 2;
  helper->item_seconds = 0;
  helper->runs_sat_out = seen > 1.5F * helper->speed ? kRunsBeforeRetry : 0;
  helper->speed += (seen - helper->speed) / 8;
  const int change = (int)(helper->speed * kSpeedParts) - helper->speed_parts;
  if (change < -1 || change > 1) {
    atomic_fetch_add_explicit(&pool->all_speed_parts, change, memory_order_relaxed);
    helper->speed_parts += change;
  }
}

/* With fewer items left, the others would finish theirs and all of those before it finished one.
 * They may need the time of two to do so, so a thread of over half their speed takes any. */
static int FewestWorthTaking(const Helper* helper) {
  const tiletune_pool* pool = helper->pool;
  if (pool->work.uses_every_thread || helper->speed > 0.5F ||
      helper->runs_sat_out >= kRunsBeforeRetry)
    return 1;
  const int parts = atomic_load_explicit(&pool->all_speed_parts, memory_order_relaxed);
  float others = (float)(parts - helper->speed_parts) / kSpeedParts;
  if (others > (float)(pool->work.slots - 1)) others = (float)(pool->work.slots - 1);
  return 1 + (int)(others * (1 / (helper->speed + 0.001F) - 1));
}

/* The work stays as it is for as long as a helper is a member. */
static void Help(Helper* helper) {
  tiletune_pool* pool = helper->pool;
  int members = kIsOpen;
  while (!atomic_compare_exchange_weak(&pool->members, &members, members + kOneMember)) {
    if ((members & kIsOpen) == 0) return;
  }
  if (helper->slot < pool->work.slots) {
    LearnSpeed(helper);
    helper->item_seconds =
        RunItems(&pool->work, &pool->progress, helper->slot, FewestWorthTaking(helper));
    helper->timed_run = pool->run_number;
    if (helper->item_seconds <= 0 && helper->runs_sat_out < kRunsBeforeRetry)
      ++helper->runs_sat_out;
  }
  atomic_fetch_sub(&pool->members, kOneMember);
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

/* It starts as a member, so that its creator waits for it. */
static void* HelperMain(void* argument) {
  Helper* helper = argument;
  tiletune_pool* pool = helper->pool;
  helper->id = (int)syscall(SYS_gettid);
  const int error = helper->core == -1 ? 0 : PinTo(helper->core);
  if (error != 0) atomic_store(&pool->progress.status, error);
  atomic_fetch_sub(&pool->members, kOneMember);
  for (unsigned seen = 0;;) {
    AwaitWork(pool, seen);
    seen = atomic_load(&pool->generation);
    if (atomic_load(&pool->is_stopping)) return NULL;
    Help(helper);
  }
}

static void WakeHelpers(tiletune_pool* pool) {
  atomic_fetch_add(&pool->generation, 1);
  if (atomic_load(&pool->sleepers) > 0) {
    syscall(SYS_futex, &pool->generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
  }
}

static void AwaitMembers(tiletune_pool* pool) {
  for (unsigned spins = 0; atomic_load(&pool->members) > 0; ++spins) Spin(spins);
}

static int32_t RunWithHelpers(tiletune_pool* pool, Work work) {
  pool->work = work;
  ++pool->run_number;
  pool->item_seconds = pool->latest_item_seconds;
  StartProgress(&pool->progress, &work);
  atomic_store_explicit(&pool->members, kIsOpen, memory_order_release);
  WakeHelpers(pool);
  pool->latest_item_seconds = RunItems(&work, &pool->progress, 0, 1);
  for (unsigned spins = 0; atomic_load(&pool->progress.owned) != 0; ++spins) Spin(spins);
  atomic_fetch_sub(&pool->members, kIsOpen);
  AwaitMembers(pool);
  return atomic_load(&pool->progress.status);
}

typedef struct {
  Work work;
  Progress progress;
} Task;

static void RunTask(void* argument, int slot) {
  Task* task = argument;
  RunItems(&task->work, &task->progress, slot, 1);
}

int32_t tiletune_pool_run(tiletune_pool* pool, tiletune_kernel* kernel, void* const* bindings,
                          int32_t items, int32_t slots) {
  if (pool != NULL && slots > pool->threads) slots = pool->threads;
  if (slots > items) slots = items;
  const Work work = {kernel, bindings, items, slots, pool != NULL && pool->uses_every_thread};
  if (pool != NULL && slots > 1 && pool->parallel_for != NULL) {
    Task task = {.work = work};
    StartProgress(&task.progress, &work);
    pool->parallel_for(pool->context, RunTask, &task, slots);
    return atomic_load(&task.progress.status);
  }
  if (pool != NULL && slots > 1 && atomic_exchange(&pool->in_use, 1) == 0) {
    const int32_t status = RunWithHelpers(pool, work);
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
  void* memory = NULL;
  if (posix_memalign(&memory, kCacheLine, (size_t)pool->threads * sizeof(Helper)) != 0)
    return ENOMEM;
  pool->helpers = memory;
  atomic_store(&pool->all_speed_parts, pool->threads * kSpeedParts);
  for (int slot = 1; slot < pool->threads; ++slot) {
    if (cores != NULL && cores[slot] < 0) return EINVAL;
    Helper* helper = &pool->helpers[slot - 1];
    *helper = (Helper){.pool = pool,
                       .slot = slot,
                       .core = cores == NULL ? -1 : cores[slot],
                       .speed = 1,
                       .speed_parts = kSpeedParts};
    atomic_store(&pool->members, kOneMember);
    const int error = pthread_create(&helper->thread, NULL, HelperMain, helper);
    if (error != 0) return error;
    ++pool->helper_count;
    AwaitMembers(pool);
    if (atomic_load(&pool->progress.status) != 0) return atomic_load(&pool->progress.status);
  }
  if (cores == NULL) return 0;
  if (sched_getaffinity(0, sizeof pool->creator_cores, &pool->creator_cores) != 0) return errno;
  pool->pinned_creator = (int)syscall(SYS_gettid);
  pool->creator_core = cores[0];
  return PinTo(cores[0]);
}

static int IsOnlyOn(int thread, int core) {
  cpu_set_t cores;
  if (sched_getaffinity(thread, sizeof cores, &cores) != 0) return 0;
  for (int other = 0; other < CPU_SETSIZE; ++other) {
    if ((CPU_ISSET(other, &cores) != 0) != (other == core)) return 0;
  }
  return 1;
}

int tiletune_pool_is_pinned(const tiletune_pool* pool) {
  int is_pinned = pool->pinned_creator != 0 && IsOnlyOn(pool->pinned_creator, pool->creator_core);
  for (int i = 0; i < pool->helper_count; ++i)
    is_pinned = is_pinned && IsOnlyOn(pool->helpers[i].id, pool->helpers[i].core);
  return is_pinned;
}

void tiletune_pool_use_every_thread(tiletune_pool* pool, int is_wanted) {
  pool->uses_every_thread = is_wanted;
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
  atomic_store(&pool->is_stopping, 1);
  WakeHelpers(pool);
  /* A forked child has its parent's pool, and none of the threads. */
  for (int i = 0; i < pool->helper_count && pool->process == syscall(SYS_getpid); ++i)
    pthread_join(pool->helpers[i].thread, NULL);
  if (pool->pinned_creator == (int)syscall(SYS_gettid)) {
    sched_setaffinity(0, sizeof pool->creator_cores, &pool->creator_cores);
  }
  free(pool->helpers);
  free(pool);
}
