// The right answer, in double precision, by a library that shares no code with the generators.
#pragma once

#include "kernels/ops/matmul/matmul.h"

namespace tiletune {

enum class Summands : uint8_t {
  kProducts,
  // For weights in blocks: the products' sizes, and how far each moves if data that lies near a tie
  // is quantised the other way.
  kSizes,
  kDoubts,
};

// The sums of the data, less its zero point, times the weight, each as the dtype rounds it. The
// products outside `depth` are known to be zero. Slow for a large shape, so it heeds Ctrl-C.
std::vector<double> ReferenceSums(const Matmul& matmul, const Tensors& inputs,
                                  Interval depth = {0, INT64_MAX},
                                  Summands summands = Summands::kProducts);

// A right kernel gives `value` to within `tolerance`.
struct Bounded {
  double value = 0;
  double tolerance = 0;
};

// Applies the weight's scale and the epilogue's steps to each sum, carrying its tolerance along. A
// step adds a rounding error only where its exact result is not a float. Data and weight are not
// read.
Expected ReferenceOutput(const Matmul& matmul, const std::function<Bounded(size_t)>& sum_at,
                         const Tensors& inputs, Accuracy accuracy = {});

}  // namespace tiletune
