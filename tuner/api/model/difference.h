// How far a tensor is from what it should be.
#pragma once

#include "common/tensor.h"

namespace tiletune::model {

struct Difference {
  // The largest, as a share of the largest value that was expected, masks apart. It is infinite for
  // a NaN or an infinity that is out of place, for a tensor that is all zeros and should not be,
  // and for integers that should be equal.
  double error = 0;
  // Where that is.
  std::string detail;
};

// What an error is a share of. By slice, a column of small values is not hidden by one of large.
enum class Scale : uint8_t { kWhole, kBySlice };

// They have one type and one size. Integers must be equal, unless they stand for reals.
Difference CompareTensors(const Tensor& got, const Tensor& expected, bool is_quantised,
                          Scale scale = Scale::kWhole);

// Whether so few pixels differ, and by so little, that they may have been on the edge of a level.
bool AreSameImage(const Tensor& got, const Tensor& expected);

// A tensor of a quantised model. A value that is nearly halfway between two steps may rightly be
// rounded either way, so there are also the results with all of those rounded up, and down.
struct Roundings {
  const Tensor& nearest;
  const Tensor& up;
  const Tensor& down;
  // Whether an element may hang on several such values, which need not all fall one way.
  bool mixes_ties;
};

// Counts only what those roundings do not explain. A label or an index must be one of the three.
Difference CompareInSteps(const Tensor& got, const Roundings& expected, bool is_quantised);

// Whether all of its elements are equal, or all NaN.
bool IsUniform(const Tensor& tensor);

}  // namespace tiletune::model
