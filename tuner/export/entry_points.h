#pragma once

#include <string>

#include "tuner/export/exported_kernel.h"

namespace tiletune {

// LLVM IR for the functions that c_header.h declares. It embeds the program's images byte for byte
// and calls them as the runtime does. It imports nothing but, on ARMv7, libc's getauxval.
std::string WriteEntryPoints(const ExportedKernel& kernel);

}  // namespace tiletune
