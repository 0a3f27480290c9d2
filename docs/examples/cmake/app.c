/* Runs an exported layer on inputs of every length, and checks it against three loops. */
#include <layer.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_M = 50, N = 96, K = 80 };

static float data[MOST_M][K], weight[N][K], bias[N], out[MOST_M][N];

static void require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  exit(1);
}

static void* allocate(size_t bytes) {
  void* memory = NULL;
  require(posix_memalign(&memory, 64, bytes) == 0, "out of memory");
  return memory;
}

int main(void) {
  require(layer_supported(), "this processor cannot run the layer");
  for (int k = 0; k < K; ++k) {
    for (int i = 0; i < MOST_M; ++i) data[i][k] = (float)((i + 3 * k) % 7);
    for (int j = 0; j < N; ++j) weight[j][k] = (float)((j * k) % 5 - 2);
  }
  for (int j = 0; j < N; ++j) bias[j] = (float)j;

  void* packed = allocate(layer_weight_bytes());
  void* workspace = allocate(layer_workspace_bytes());
  tiletune_pool* pool = tiletune_pool_create(2, NULL);
  layer_pack_weight(weight[0], packed);

  for (int m = 0; m <= MOST_M; ++m) {
    require(layer(m, data[0], packed, bias, out[0], workspace, pool) == 0, "the layer failed");
    for (int i = 0; i < m; ++i) {
      for (int j = 0; j < N; ++j) {
        float sum = bias[j];
        for (int k = 0; k < K; ++k) sum += data[i][k] * weight[j][k];
        require(out[i][j] == sum, "wrong");
        out[i][j] = -1;
      }
    }
  }
  puts("right");
  tiletune_pool_destroy(pool);
  free(workspace);
  free(packed);
  return 0;
}
