/* Checks an exported `layer`, m=any,n=37,k=29,dtype=u8,epilogue=bias+requant, against ONNX's
 * definition. It prints the variant that ran, or that there is none for this processor. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "layer/layer.h"

enum { kMostM = 40, kN = 37, kK = 29, kDataZero = 201, kOutZero = 131 };
static uint8_t data[kMostM * kK], out[kMostM * kN];
static int8_t weight[kN * kK];
static int32_t bias[kN];
static float scale[kN];

static int Expected(int row, int column) {
  int32_t sum = bias[column];
  for (int k = 0; k < kK; ++k) sum += (data[row * kK + k] - kDataZero) * weight[column * kK + k];
  return (int)fminf(fmaxf(rintf((float)sum * scale[column]) + kOutZero, 0), 255);
}

int main(void) {
  if (!layer_supported()) return puts("unsupported") < 0;
  for (int i = 0; i < kMostM * kK; ++i) data[i] = (uint8_t)(i * i / 3);
  for (int i = 0; i < kN * kK; ++i) weight[i] = (int8_t)(i * 37 % 256 - 128);
  for (int i = 0; i < kN; ++i) bias[i] = 500 * i - 9000, scale[i] = 1.0F / (float)(300 + 9 * i);
  void* packed = aligned_alloc(64, layer_weight_bytes());
  void* workspace = aligned_alloc(64, layer_workspace_bytes() + 64);
  layer_pack_weight(weight, packed);
  for (int m = 1; m <= kMostM; ++m) {
    if (layer((size_t)m, data, packed, kDataZero, bias, scale, kOutZero, out, workspace, NULL))
      return 1;
    for (int i = 0; i < m * kN; ++i) {
      if (out[i] != Expected(i / kN, i % kN)) return printf("wrong at m=%d, %d\n", m, i), 1;
      out[i] ^= 1;
    }
  }
#ifdef VARIANTS
  return puts(layer_variant()) < 0;
#else
  return puts("right") < 0;
#endif
}
