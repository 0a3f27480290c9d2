// What raw facts say about a GPU.
#pragma once

#include <string>

#include "kernels/target/target.h"
#include "proto/job.h"
#include "tuner/fleet/facts.h"

namespace tiletune {

// That of the Malis, which have the fewest registers.
inline constexpr const char* kArmVendorId = "5045";

struct GpuInfo {
  // Among its machine's.
  int index = 0;
  std::string name;
  // Such as "llvmpipe Mesa 22.3.6", or failing that its number.
  std::string driver;
  std::string driver_version;
  std::string api_version;
  // The same for all GPUs on which a kernel should take the same time.
  std::string identity;
  bool has_timestamps = false;
  // 0 where it is not known.
  int64_t memory_bytes = 0;
  GpuLimits limits;

  // How its kernels are timed.
  const char* timer() const { return has_timestamps ? "timestamps" : "fence"; }
};

// A limit that the facts leave out is the least that Vulkan allows.
// Throws InputError for one that is not a number.
GpuInfo DescribeGpu(const DeviceFacts& facts, int index);

// As a job names it.
fb::GpuChoiceT ChoiceOf(const GpuInfo& gpu);

// "vulkan" on a machine with one, and "vulkan:1" otherwise.
std::string GpuSelector(const DeviceFacts& facts, int index);

}  // namespace tiletune
