// LLVM IR with which a library asks what it is running on.
#pragma once

#include <string>
#include <string_view>

#include "kernels/target/target.h"

namespace tiletune {

// The functions of the C library that these use. A module needs them once.
std::string_view ProcessorTestImports();

// The body of a function that returns 1 or 0. It may call `any.core`.
std::string SupportedBody(const Isa& isa);

// ARMv7 does not tell a program what its cores are.
bool CanIdentifyCores(std::string_view arch);

// A private `i1 any.core(ptr ids, i1 listed)`: whether the calling thread may run on a core that is
// among the ids, or on one that is not. They are as CoreIds gives them, and end in 0. Empty if the
// module does not call it.
std::string DefineCoreTestFor(std::string_view module, std::string_view arch);

}  // namespace tiletune
