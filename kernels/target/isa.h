// Instruction sets. Each is a level, such as "avx2", and any extensions of it for narrow types, as
// in "avx2+f16c+vnni".
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/target/dtype.h"

namespace tiletune {

struct Isa {
  std::string name;
  std::string_view arch;
  // What a processor must have, separated by commas, in LLVM's spelling or in Vulkan's.
  std::string features;
  // Floats in a vector, and vector registers.
  int lanes = 0;
  int registers = 0;
  bool has_fma = false;
  // A load or store can leave out lanes at no cost.
  bool has_masks = false;

  bool flushes_denormals = false;
  int pointer_bits = 64;
  // Whether the level can, with no extension.
  bool level_converts_halves = false;

  // For LLVM.
  std::string Triple() const;
  std::vector<std::string> Features() const;
  bool Has(std::string_view feature) const;
  bool ConvertsHalves() const { return level_converts_halves || Has("f16c"); }
  bool PermutesBytes() const { return Has("sse4.2") || Has("avx2") || Has("neon"); }
  bool HasByteDots() const { return Has("dotprod") || Has("sme"); }
  bool MultipliesHalves() const { return Has("fullfp16") || Has("shaderFloat16"); }

  // This with no extension.
  const Isa& Level() const;
  // Among those of its architecture, the better are higher. The baseline's is 0.
  int Rank() const;
};

// The lesser levels of an architecture come first.
std::span<const Isa> KnownLevels();

// The level that every processor of the architecture has.
const Isa& BaselineIsa(std::string_view arch);

// Both kinds of ARM have a "neon", so `arch` says which is preferred. Throws InputError.
Isa FindIsa(std::string_view name, std::string_view arch = "");

// The level, with each extension whose feature is had.
Isa Extend(const Isa& level, const std::function<bool(std::string_view feature)>& is_had);

// Without the extensions that are of no use to the type. Kernels are logged and exported under
// this, so that they ask no more of a device than they need.
Isa Narrow(const Isa& isa, const DType& dtype);

// Vulkan's baseline.
inline constexpr std::string_view kVulkanIsa = "vulkan1.0";

}  // namespace tiletune
