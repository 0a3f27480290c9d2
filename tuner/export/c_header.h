#pragma once

#include <string>

#include "tuner/export/contents.h"

namespace tiletune {

// Stands alone, in C99 and in C++.
std::string WriteHeader(const Contents& contents);

// Whether the name can be declared in both languages, beside the C library and the pool.
bool IsUsableSymbol(const std::string& name);

}  // namespace tiletune
