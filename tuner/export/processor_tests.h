// LLVM IR with which a library asks what it is running on.
#pragma once

#include <string>
#include <string_view>

#include "kernels/workload/target.h"

namespace tiletune {

// The functions of the C library that these use. A module needs them once.
std::string_view ProcessorTestImports();

// The body of a function that returns 1 or 0.
std::string SupportedBody(const Isa& isa);

// ARMv7 does not tell a program what its cores are.
bool CanIdentifyCores(std::string_view arch);

// A private `i1 has.core(i32 id)`: whether the calling thread may run on such a core, as CoreIds
// gives it.
std::string DefineCoreTest(std::string_view arch);

}  // namespace tiletune
