// The right answer, in double precision, by a library that shares no code with the generators.
#pragma once

#include <functional>
#include <limits>
#include <vector>

#include "kernels/workload/workload.h"

namespace tiletune {

// The largest relative error of one rounding to f32.
inline constexpr double kRoundoff = 0x1p-24;

// The most that the reference is asked for, whether to check a kernel or to fold a constant.
inline constexpr double kMaxReferenceFlops = 0x1p41;

// Where a device may fall short of IEEE 754.
struct Accuracy {
  // The relative error of a quotient, besides its rounding.
  double division = 0;
  // Anything smaller may be taken for 0.
  double smallest = std::numeric_limits<float>::denorm_min();
  // A half may be rounded either way, and be flushed if it is denormal.
  bool has_rough_halves = false;
};

// Vulkan's specification allows a quotient 2.5 units in the last place, and flushing of denormals.
inline constexpr Accuracy kVulkanAccuracy{5 * kRoundoff, std::numeric_limits<float>::min(), true};

// ARMv7's vector instructions always flush denormals.
inline constexpr Accuracy kFlushingAccuracy{0, std::numeric_limits<float>::min()};

// Where the products are known not to be zero.
struct DepthWindow {
  int64_t begin = 0;
  int64_t end = INT64_MAX;
};

// The sums of the data, less its zero point, times the weight. Slow for a large shape, so it heeds
// Ctrl-C.
std::vector<double> ReferenceSums(const Workload& workload, const Tensors& inputs,
                                  DepthWindow window = {});

// A right kernel gives `value` to within `tolerance`.
struct Bounded {
  double value = 0;
  double tolerance = 0;
};

struct Expected {
  Tensor values;
  // Empty when every value is exact.
  std::vector<float> tolerances;
};

// Applies the weight's scale and the epilogue to each sum, carrying its tolerance along. A step
// adds a rounding error only where its exact result is not a float. Data and weight are not read.
Expected ReferenceOutput(const Workload& workload, const std::function<Bounded(size_t)>& sum_at,
                         const Tensors& inputs, Accuracy accuracy = {});

}  // namespace tiletune
