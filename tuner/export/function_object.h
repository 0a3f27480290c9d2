// The object file for one exported function: glue/function.c, with a table of its variants.
#pragma once

#include "tuner/export/contents.h"

namespace tiletune {

// It defines what c_header.h declares, holds the kernels' images byte for byte, and imports only
// from the C library.
std::string CompileFunction(const ExportedFunction& function, const Abi& abi);

}  // namespace tiletune
