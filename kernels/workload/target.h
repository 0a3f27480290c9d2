// All that a generator knows about the processor it writes for.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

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
};

// The lesser levels of an architecture come first.
std::span<const Isa> KnownIsas();

// Throws InputError.
const Isa& FindIsa(std::string_view name);

struct Target {
  Isa isa;
  // The system whose calling convention the code follows. Kernels leave alone the registers that
  // any system of the architecture reserves.
  std::string abi = "linux";
  int64_t l1_bytes = 32 << 10;
  // One core's share.
  int64_t l2_bytes = 256 << 10;
  int threads = 1;
};

}  // namespace tiletune
