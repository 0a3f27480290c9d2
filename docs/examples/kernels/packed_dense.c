/* The same product, after the weight has been packed into panels of tile_x_2 columns. Each of
 * tile_y and tile_x makes three loops: over blocks, over a block's tiles, and within a tile, which
 * stays in registers. */
#include <string.h>

enum { kRows = tile_y_2, kColumns = tile_x_2 };
typedef float Row __attribute__((vector_size(4 * kColumns)));

static inline void MultiplyTile(const float data[][K], const Row panel[K], float* out) {
  Row sums[kRows] = {0};
  for (int k0 = 0; k0 < K; k0 += tile_k) {
#pragma unroll
    for (int k = 0; k < tile_k; ++k) {
#pragma unroll
      for (int y = 0; y < kRows; ++y) sums[y] += data[y][k0 + k] * panel[k0 + k];
    }
  }
  for (int y = 0; y < kRows; ++y) memcpy(&out[y * N], &sums[y], sizeof(Row));
}

void packed_dense(const float data[M][K], const float weight[N][K], float out[M][N],
                  Row panels[N / kColumns][K]) {
  for (int x = 0; x < N; ++x) {
    for (int k = 0; k < K; ++k) ((float*)&panels[x / kColumns][k])[x % kColumns] = weight[x][k];
  }
  for (int y0 = 0; y0 < M; y0 += tile_y) {
    for (int x0 = 0; x0 < N; x0 += tile_x) {
      for (int x = x0; x < x0 + tile_x; x += kColumns) {
        for (int y = y0; y < y0 + tile_y; y += kRows)
          MultiplyTile(&data[y], panels[x / kColumns], &out[y][x]);
      }
    }
  }
}
