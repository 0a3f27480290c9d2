#pragma once

#include <string>

#include "tuner/export/contents.h"

namespace tiletune {

// Stands alone, in C99 and in C++.
std::string WriteHeader(const Contents& contents);

// The macros with which a user's own kernel was compiled.
std::string WriteDefines(const ExportedKernel& kernel);

// Whether the name can be declared in both languages, beside the C library and the pool.
bool IsUsableSymbol(const std::string& name);

}  // namespace tiletune
