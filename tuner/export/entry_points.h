#pragma once

#include <string>

#include "tuner/export/contents.h"

namespace tiletune {

// LLVM IR for the functions that c_header.h declares. It imports only from the C library.
std::string WriteEntryPoints(const ExportedFunction& function);

}  // namespace tiletune
