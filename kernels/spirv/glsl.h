#pragma once

#include <string>

#include "kernels/ir/ir.h"
#include "kernels/workload/isa.h"

namespace tiletune {

// A compute shader with the interface that program.fbs describes.
//
// GLSL's buffers are arrays of one type. So all accesses to a buffer must have one width, of at
// most four lanes, all of them live, and each term of their indices must be a multiple of it.
// Indices are unsigned. A select with one condition evaluates only the side that it takes.
std::string WriteGlsl(const ir::Kernel& kernel, const Isa& isa);

}  // namespace tiletune
