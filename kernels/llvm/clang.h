// A user's C is compiled by a Clang that is installed, which sees only the copy of the source, its
// own headers and those of c_library.h.
#pragma once

#include <string>

#include "kernels/gen/source.h"
#include "kernels/target/isa.h"

namespace tiletune {

// Throws InputError, saying which to install, if there is none.
void RequireClang();

enum class ClangOutput : uint8_t { kObject, kLlvm, kAssembly };

struct ClangJob {
  const Source& source;
  const Isa& isa;
  std::string triple = isa.Triple();
  // Of a function that calls the user's, and is a kernel as program.fbs describes it.
  std::string symbol = "tiletune_entry";
};

// Throws JobError with the first error, at the user's own file and line.
std::string RunClang(const ClangJob& job, ClangOutput output);

}  // namespace tiletune
