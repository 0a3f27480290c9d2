/* Checks an exported `layer`, m=any,n=37,k=75,dtype=q4,zeros=yes,epilogue=bias, against
 * MatMulNBits' definition. Each block of data holds integers up to 127, which act=i8 keeps, and
 * the scales are powers of two, so every sum is exact. */
#include <stdio.h>
#include <stdlib.h>

#include "layer/layer.h"

enum { kMostM = 40, kN = 37, kK = 75, kBlock = 32, kBlocks = 3, kZeroBytes = 2 };
static float data[kMostM * kK], scale[kN * kBlocks], bias[kN], out[kMostM * kN];
static uint8_t weight[kN * kBlocks * kBlock / 2], zeros[kN * kZeroBytes];

static int Nibble(const uint8_t* bytes, int i) { return bytes[i / 2] >> (i % 2 * 4) & 15; }

static float Expected(int row, int column) {
  float sum = bias[column];
  for (int k = 0; k < kK; ++k) {
    const int code = Nibble(weight, column * kBlocks * kBlock + k);
    const int zero = Nibble(zeros, column * kZeroBytes * 2 + k / kBlock);
    sum += data[row * kK + k] * (float)(code - zero) * scale[column * kBlocks + k / kBlock];
  }
  return sum;
}

int main(void) {
  for (int i = 0; i < kMostM * kK; ++i)
    data[i] = i % kK % kBlock == 0 ? 127 : (float)(i * i / 3 % 255 - 127);
  for (size_t i = 0; i < sizeof weight; ++i) weight[i] = (uint8_t)(i * 37 + i / 7);
  for (size_t i = 0; i < sizeof zeros; ++i) zeros[i] = (uint8_t)(i * 59);
  for (int i = 0; i < kN * kBlocks; ++i) scale[i] = 1.0F / (float)(1 << i % 4);
  for (int i = 0; i < kN; ++i) bias[i] = (float)(50 * i - 900);
  void* packed = aligned_alloc(64, layer_weight_bytes());
  void* workspace = aligned_alloc(64, layer_workspace_bytes() + 64);
  layer_pack_weight(weight, scale, zeros, packed);
  for (int m = 1; m <= kMostM; ++m) {
    if (layer((size_t)m, data, packed, bias, out, workspace, NULL)) return 1;
    for (int i = 0; i < m * kN; ++i) {
      if (out[i] != Expected(i / kN, i % kN)) return printf("wrong at m=%d, %d\n", m, i), 1;
      out[i] += 1;
    }
  }
  return puts("right") < 0;
}
