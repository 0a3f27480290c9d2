#pragma once

#include <span>
#include <string>

#include "tuner/export/exported_kernel.h"

namespace tiletune {

// Stands alone, in C99 and in C++.
std::string WriteHeader(const std::string& library, std::span<const ExportedKernel> kernels);

// Whether the name can be declared in both languages, beside the C library and the pool.
bool IsUsableSymbol(const std::string& name);

}  // namespace tiletune
