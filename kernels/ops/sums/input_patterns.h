// The seeded inputs on which kernels are checked, chosen so that no error can hide.
#pragma once

#include <string>
#include <vector>

#include "common/test_data.h"
#include "kernels/ops/sums/sum_of_products.h"

namespace tiletune {

struct InputPattern {
  std::string name;
  Patterns patterns;
  // The products outside it are zero.
  Interval depth{0, INT64_MAX};
  // Its data and weight are those of the one before, but for their scales.
  bool rescales_previous = false;

  double TermScale() const { return patterns.at("data").scale * patterns.at("weight").scale; }
};

// No term is zero and every sum is exact in any order, so that one dropped or doubled term shows.
// There are several where one could hide an error: behind a clamp, or in a K too long for the sums
// or for the output.
std::vector<InputPattern> ExactPatterns(const MatmulParams& w, const DepthAxis& depth);

// Random values of full precision, which catch a loss of it and draw the power that real data does.
InputPattern RandomPattern(const MatmulParams& w);

// The size of its sums, as a standard deviation. It is random, or is for weights in blocks.
double TypicalSum(const MatmulParams& w, const InputPattern& pattern);

}  // namespace tiletune
