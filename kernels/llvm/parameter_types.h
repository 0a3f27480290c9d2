// A function that takes its buffer as another type still runs, on nonsense, and may agree with its
// own default. C cannot ask for a parameter's type, but Clang names it in a warning.
#pragma once

#include <string>

#include "kernels/gen/source.h"

namespace tiletune {

// The type to cast a buffer's pointer to, which makes Clang warn.
std::string StandInType(size_t binding);

// Throws JobError if one of those warnings shows a pointer to numbers of another type than its
// buffer's. Pointers to void, to vectors and to structs may stand for anything.
void CheckParameterTypes(const std::string& warnings, const Source& source, int pointer_bits);

}  // namespace tiletune
