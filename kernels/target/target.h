// All that a generator knows about the processor it writes for.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "kernels/target/isa.h"

namespace tiletune {

enum class GpuKind : uint8_t { kIntegrated, kDiscrete, kSoftware };

// The defaults are the least that Vulkan allows.
struct GpuLimits {
  GpuKind kind = GpuKind::kIntegrated;
  // Of a workgroup.
  int64_t threads = 128;
  int64_t shared_bytes = 16384;
  // The size of a buffer, and how many one shader may have.
  int64_t buffer_bytes = int64_t{1} << 27;
  int64_t buffers = 4;
  // The 32-bit values that a thread can keep without spilling. 0 for a family that is not known.
  int64_t registers = 0;
  // As VkSubgroupFeatureFlags.
  int64_t subgroup_operations = 0;
};

// Whose rules an inner loop is scheduled by, on an in-order ARM core.
enum class Pipeline : uint8_t { kNo, kA53, kA55 };

// It names no system: kernels take only pointers and integers, and leave alone the registers that
// any system reserves.
struct Target {
  Isa isa;
  int64_t l1_bytes = 32 << 10;
  // One core's share.
  int64_t l2_bytes = 256 << 10;
  int threads = 1;
  // Of each thread's core, as a percentage of the first and fastest. Empty where all are alike.
  std::vector<int> speeds;
  // For a GPU, to which the caches and threads above mean nothing.
  std::optional<GpuLimits> gpu;
  // What suits the fastest core.
  Pipeline pipeline = Pipeline::kNo;
  // It only guides the choice of a tile. SME's code is right for any.
  int64_t sme_vector_bytes = 64;
};

// The largest relative error of one rounding to f32.
inline constexpr double kRoundoff = 0x1p-24;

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

inline Target Narrow(Target target, const DType& dtype) {
  target.isa = Narrow(target.isa, dtype);
  return target;
}

}  // namespace tiletune
