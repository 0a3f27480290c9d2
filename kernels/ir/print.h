#pragma once

#include <string>

#include "kernels/ir/ir.h"

namespace tiletune::ir {

// For people to read. "out[i : 3 of 16]" is a 16-lane access with 3 live lanes.
std::string Print(const Kernel& kernel);

}  // namespace tiletune::ir
