/* A separable blur of an H x W image, with a binomial filter of five taps and no padding. It works
 * on one tile at a time, so that the first pass's result is still in the cache for the second. */
#include <stddef.h>

enum { kTaps = 5, kRows = H - kTaps + 1, kColumns = W - kTaps + 1 };

static inline int Min(int a, int b) { return a < b ? a : b; }

static inline float Filter(const float* x, ptrdiff_t stride) {
  return (x[0] + x[4 * stride] + 4 * (x[stride] + x[3 * stride]) + 6 * x[2 * stride]) / 16;
}

static void FilterRow(const float* restrict from, ptrdiff_t stride, float* restrict to, int count) {
#pragma clang loop vectorize_width(LANES) interleave_count(UNROLL)
  for (int x = 0; x < count; ++x) to[x] = Filter(from + x, stride);
}

void blur(const float image[H][W], float blurred[kRows][kColumns]) {
  float across[TILE_Y + kTaps - 1][TILE_X];
  for (int top = 0; top < kRows; top += TILE_Y) {
    for (int left = 0; left < kColumns; left += TILE_X) {
      const int rows = Min(TILE_Y, kRows - top);
      const int columns = Min(TILE_X, kColumns - left);
      for (int y = 0; y < rows + kTaps - 1; ++y)
        FilterRow(&image[top + y][left], 1, across[y], columns);
      for (int y = 0; y < rows; ++y) FilterRow(across[y], TILE_X, &blurred[top + y][left], columns);
    }
  }
}
