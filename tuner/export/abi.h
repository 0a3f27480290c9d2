// The systems for which a library can be written. A kernel's image is the same for all those of an
// architecture: they differ in the functions around it, and in how it is linked.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/target/isa.h"
#include "tuner/fleet/facts.h"

namespace tiletune {

// What a library calls beyond libc.
struct Imports {
  bool loads_vulkan = false;
  bool calls_maths = false;
};

struct Abi {
  std::string_view name;
  std::string_view arch;
  // On ARMv7 this says how floats are passed, and a linker refuses to mix the two ways.
  std::string_view triple;
  // The largest that its kernels may be built with.
  int page_bytes = 0;
  // The NDK's name for it. Empty for Linux.
  std::string_view android_name;

  bool is_android() const { return !android_name.empty(); }
  std::vector<std::string> CLibraries(Imports imports) const;
};

std::vector<std::string> AbiNames();

// Throws InputError.
const Abi& FindAbi(std::string_view name);

// What nearly every device of the system has, and what all of them do.
Isa UsualIsa(const Abi& abi);
Isa LeastIsa(const Abi& abi);

// Where the facts name no system, a chip that is made for phones stands for Android.
const Abi& AbiOf(const DeviceFacts& facts);

}  // namespace tiletune
