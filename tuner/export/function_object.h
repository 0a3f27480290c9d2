// The object file for one exported function: glue/function.c, with a table of its variants.
#pragma once

#include "kernels/llvm/link.h"
#include "tuner/export/contents.h"

namespace tiletune {

// It defines what c_header.h declares, holds the kernels' images byte for byte, and imports only
// from the C library.
std::string CompileFunction(const ExportedFunction& function, const Abi& abi);

// For a user's C, an object for each variant, to which the function's own refers.
std::vector<ObjectFile> CompileSources(const ExportedFunction& function, const Abi& abi);

}  // namespace tiletune
