// All that a generator knows about the processor it writes for.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/workload/isa.h"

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
};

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
};

inline Target Narrow(Target target, const DType& dtype) {
  target.isa = Narrow(target.isa, dtype);
  return target;
}

}  // namespace tiletune
