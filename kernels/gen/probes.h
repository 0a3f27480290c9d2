// Kernels that do nothing but multiply, or read, as fast as the device can.
#pragma once

#include "kernels/gen/plan.h"

namespace tiletune {

// The cache is each core's second level, so that one is only for a CPU.
enum class Probe : uint8_t { kMultiply, kReadMemory, kReadCache };

// The name of a buffer that must be put out of the caches before each call.
inline constexpr const char* kColdBuffer = "cold";

struct ProbePlan {
  Plan plan;
  // The operations or bytes of one call.
  double work = 0;
};

// The multiplies are those of a matmul of the type.
ProbePlan GenerateProbe(Probe probe, const Target& target, const DType& dtype);

}  // namespace tiletune
