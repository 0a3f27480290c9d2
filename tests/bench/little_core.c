/* Whether a slow core helps or hinders. Items spin for a set time, which is longer on the second
 * thread. Each figure is the time of two threads, as a share of the fast one's alone. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tiletune_pool.h"

enum { kRuns = 1001 };
static const double kItemSeconds = 20e-6;

static double Now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int32_t Spin(void* const* bindings, intptr_t item, intptr_t slot) {
  (void)item;
  const double end = Now() + kItemSeconds * (slot == 0 ? 1 : *(const int*)bindings[0]);
  while (Now() < end) continue;
  return 0;
}

static int Compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double MedianSeconds(int slowness, int items) {
  tiletune_pool* pool = tiletune_pool_create(2, NULL);
  void* const binding = &slowness;
  double seconds[kRuns];
  for (int run = 0; run < kRuns; ++run) {
    const double start = Now();
    tiletune_pool_run(pool, Spin, &binding, items, 2);
    seconds[run] = Now() - start;
  }
  tiletune_pool_destroy(pool);
  qsort(seconds, kRuns, sizeof *seconds, Compare);
  return seconds[kRuns / 2];
}

int main(void) {
  for (int slowness = 1; slowness <= 8; slowness *= 2) {
    printf("%d times as slow:", slowness);
    for (int items = 2; items <= 32; items *= 2)
      printf("  %d items %.2f", items, MedianSeconds(slowness, items) / (items * kItemSeconds));
    printf("\n");
  }
}
