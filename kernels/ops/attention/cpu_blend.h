// The second product of attention on a CPU: weights times values, summed in scratch memory.
#pragma once

#include "kernels/gen/axis.h"
#include "kernels/gen/micro_kernels.h"

namespace tiletune {

struct Blend {
  // It takes so many keys in each word of the weights and the values.
  MicroKernel micro_kernel;
  // In register tiles.
  Axis rows;
  Axis columns;

  // The weight for a row and a word of keys is at weights + row * row_stride + word * key_stride.
  Address weights;
  int64_t row_stride;
  int64_t key_stride;
  // A vector of a word's values, from a column on.
  std::function<Expr(const Expr& word, const Expr& column, int live)> values;

  // Its rows are whole vectors.
  Address sums;
  int64_t sum_stride;
  // What each row's sums so far are multiplied by. Empty if there are none yet.
  std::optional<Address> corrections;
};

void AddToBlend(Builder& b, const Blend& x, const Range& words);

}  // namespace tiletune
