#pragma once

#include <string>

#include "kernels/ir/ir.h"
#include "kernels/target/target.h"

namespace tiletune {

// A compute shader with the interface that program.fbs describes.
//
// GLSL's buffers are arrays of one type. An access has at most four lanes, all of them live, and
// each term of its index is a multiple of that. Where those to a buffer differ in width, all are
// made lane by lane.
//
// Indices are unsigned, so one that is compared is not negative. A select with one condition
// evaluates only the side that it takes.
std::string WriteGlsl(const ir::Kernel& kernel, const Target& target);

}  // namespace tiletune
