// All that a generator knows about the processor it writes for.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

// An instruction-set level.
struct Isa {
  std::string_view name;
  std::string_view arch;
  // What a processor must have, separated by commas, in LLVM's spelling.
  std::string_view features;
  // Floats in a vector, and vector registers.
  int lanes = 0;
  int registers = 0;
  bool has_fma = false;
  // A load or store can leave out lanes at no cost.
  bool has_masks = false;
  // A multiply can take one lane of a register, which saves a broadcast.
  bool multiplies_by_lane = false;
  bool flushes_denormals = false;
  int pointer_bits = 64;

  // For LLVM.
  std::string Triple() const;
  std::vector<std::string> Features() const;
  // Among those of its architecture. The baseline's is 0.
  int Level() const;
};

// The lesser levels of an architecture come first.
std::span<const Isa> KnownIsas();

// The level that every processor of the architecture has.
const Isa& BaselineIsa(std::string_view arch);

// Both kinds of ARM have a "neon", so `arch` says which is preferred. Throws InputError.
const Isa& FindIsa(std::string_view name, std::string_view arch = "");

// Vulkan's baseline, and all that shaders use.
inline constexpr std::string_view kVulkanIsa = "vulkan1.0";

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

}  // namespace tiletune
