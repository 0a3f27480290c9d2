/* out[M][N] = data[M][K] x weight[N][K], transposed. Each sum is kept as tile_k partial sums, which
 * become one vector. */

void dense(const float data[M][K], const float weight[N][K], float out[restrict M][N]) {
  for (int y0 = 0; y0 < M; y0 += tile_y) {
    for (int x0 = 0; x0 < N; x0 += tile_x) {
      typedef float Sums __attribute__((vector_size(4 * tile_k), aligned(4)));
      Sums sums[tile_y][tile_x] = {0};
      for (int k = 0; k < K; k += tile_k) {
#pragma unroll
        for (int y = 0; y < tile_y; ++y) {
#pragma unroll
          for (int x = 0; x < tile_x; ++x)
            sums[y][x] += *(const Sums*)&data[y0 + y][k] * *(const Sums*)&weight[x0 + x][k];
        }
      }
      for (int y = 0; y < tile_y; ++y) {
        for (int x = 0; x < tile_x; ++x) {
          float sum = 0;
          for (int k = 0; k < tile_k; ++k) sum += sums[y][x][k];
          out[y0 + y][x0 + x] = sum;
        }
      }
    }
  }
}
