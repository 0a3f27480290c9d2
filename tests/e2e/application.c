/* A plain C program that links two exported libraries and checks them against its own sums.
 * `layer` is packed_dense:m=13,n=37,k=29,epilogue=bias+residual+relu on any number of threads, and
 * `net` holds dense:m=5/6,n=7,k=40,batch=2,layout=kn with pack=yes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "layer/layer.h"
#include "net/net.h"

enum { kRoom = 4096 };
static float data[kRoom], weight[kRoom], bias[kRoom], residual[kRoom], out[kRoom];
static char arena[1 << 20];

static void* Allocate(size_t bytes) {
  static size_t used;
  char* start = arena + used;
  used += bytes + 64;
  return bytes == 0 ? NULL : start + (64 - (uintptr_t)start % 64);
}

static void Expect(int holds, const char* what) {
  if (holds) return;
  printf("wrong: %s\n", what);
  exit(1);
}

static void Clear(void) {
  for (int i = 0; i < kRoom; ++i) out[i] = -99;
}

static void CheckLayer(const void* packed, tiletune_pool* pool) {
  Clear();
  /* One float off the start of each array, as these need no more than a float's alignment. */
  Expect(layer(data + 1, packed, bias, residual, out + 1, Allocate(layer_workspace_bytes()),
               pool) == 0,
         "status");
  for (int i = 0; i < 13 * 37; ++i) {
    float sum = bias[i % 37] + residual[i];
    for (int k = 0; k < 29; ++k) sum += data[1 + i / 37 * 29 + k] * weight[i % 37 * 29 + k];
    Expect(out[1 + i] == (sum < 0 ? 0 : sum), "layer");
  }
  Expect(out[0] == -99 && out[1 + 13 * 37] == -99, "the floats around out");
}

static void CheckNet(int m) {
  for (int i = 0; i < 2 * m * 7; ++i) {
    float sum = 0;
    for (int k = 0; k < 40; ++k)
      sum += data[i / 7 * 40 + k] * weight[(i / (m * 7) * 40 + k) * 7 + i % 7];
    Expect(out[i] == sum, "net");
  }
}

static void Backwards(void* context, void (*task)(void*, int), void* argument, int count) {
  (void)context;
  while (count-- > 0) task(argument, count);
}

int main(void) {
  if (!layer_supported()) {
    puts("unsupported");
    return 0;
  }
  for (int i = 0; i < kRoom; ++i) {
    data[i] = (float)(i * 7 % 11 - 5);
    weight[i] = (float)(i * 5 % 13 - 6);
    bias[i] = (float)(i % 9);
    residual[i] = (float)(i % 17 - 8);
  }
  void* packed = Allocate(layer_weight_bytes());
  layer_pack_weight(weight, packed);
  tiletune_pool* pools[] = {NULL, tiletune_pool_create(3, NULL),
                            tiletune_pool_wrap(Backwards, NULL, 2)};
  for (int i = 0; i < 3; ++i) {
    CheckLayer(packed, pools[i]);
    tiletune_pool_destroy(pools[i]);
  }
  Clear();
  net_small(data, weight, out, Allocate(net_small_workspace_bytes()), NULL);
  CheckNet(5);
  Expect(net_small(data, weight, out, NULL, NULL) == 1, "a missing workspace");
  Clear();
  net_m6_n7_k40_batch2_kn_dense(data, weight, out,
                                Allocate(net_m6_n7_k40_batch2_kn_dense_workspace_bytes()), NULL);
  CheckNet(6);
  puts("right");
  return 0;
}
