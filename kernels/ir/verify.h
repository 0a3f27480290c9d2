#pragma once

#include "kernels/ir/ir.h"

namespace tiletune::ir {

// Checks what no single node can: that each name is in scope, and has the type it was given.
// A failure is a generator's bug.
void Verify(const Kernel& kernel);

}  // namespace tiletune::ir
