/* Checks a function that takes m, with each tensor ending at an unmapped page. `layer` is
 * m=any,n=37,k=29,epilogue=bias+residual+relu, packed unless DENSE is defined. With VARIANTS
 * defined, it prints the one that ran. With an argument, it tries every m and not a sample. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "layer/layer.h"

enum { kMostM = 620, kN = 37, kK = 29, kRoom = 1 << 20, kGuard = 1 << 16 };
static float data[kMostM * kK], weight[kN * kK], bias[kN], residual[kMostM * kN];
static float expected[kMostM * kN];

static void Expect(int holds, const char* what, size_t m) {
  if (holds) return;
  printf("wrong: %s, at m=%zu\n", what, m);
  exit(1);
}

/* The first byte that must not be touched. */
static char* GuardedEnd(void) {
  char* start = (char*)mmap(NULL, kRoom + kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Expect(mprotect(start, kRoom, PROT_READ | PROT_WRITE) == 0, "memory", 0);
  return start + kRoom;
}

static float* CopyBefore(char* end, const float* values, size_t count) {
  return (float*)memcpy(end - count * sizeof(float), values, count * sizeof(float));
}

static void MakeTensors(void) {
  for (int i = 0; i < kMostM * kK; ++i) data[i] = (float)(i * 7 % 101 - 50);
  for (int i = 0; i < kN * kK; ++i) weight[i] = (float)(i * 5 % 13 - 6);
  for (int i = 0; i < kN; ++i) bias[i] = (float)i;
  for (int i = 0; i < kMostM * kN; ++i) {
    residual[i] = (float)(i % 97);
    float sum = bias[i % kN] + residual[i];
    for (int k = 0; k < kK; ++k) sum += data[i / kN * kK + k] * weight[i % kN * kK + k];
    expected[i] = sum < 0 ? 0 : sum;
  }
}

int main(int argc, char** argv) {
  (void)argv;
  Expect(layer_supported(), "unsupported", 0);
  MakeTensors();
#ifdef DENSE
  void* packed = CopyBefore(GuardedEnd(), weight, kN * kK);
#else
  void* packed = GuardedEnd() - layer_weight_bytes();
  layer_pack_weight(weight, packed);
#endif
  void* workspace = GuardedEnd() - layer_workspace_bytes();
  char* ends[] = {GuardedEnd(), GuardedEnd(), GuardedEnd()};
  tiletune_pool* pool = tiletune_pool_create(2, NULL);
  for (size_t m = 0; m <= kMostM; ++m) {
    if (argc == 1 && m > 40 && m % 257 != 0 && m % 150 != 0) continue;
    float* out = (float*)ends[2] - m * kN;
    memset(out - 1, 0xff, (m * kN + 1) * sizeof(float));
    const int status = layer(m, CopyBefore(ends[0], data, m * kK), packed, bias,
                             CopyBefore(ends[1], residual, m * kN), out, workspace, pool);
    Expect(status == 0, "status", m);
    for (size_t i = 0; i < m * kN; ++i) Expect(out[i] == expected[i], "a value", m);
    Expect(out[-1] != out[-1], "the float before out", m);
  }
  Expect(layer((size_t)-1, data, packed, bias, residual, NULL, workspace, pool) == 1, "m < 0", 0);
  tiletune_pool_destroy(pool);
#ifdef VARIANTS
  puts(layer_variant());
#else
  puts("right");
#endif
  return 0;
}
