// A user's C, taken apart so that a worker needs no dynamic linker.
#pragma once

#include "kernels/gen/source.h"
#include "kernels/target/isa.h"
#include "proto/program.h"

namespace tiletune {

// Throws JobError if it does not compile, or needs what a worker does not give.
fb::KernelT CompileLinkedKernel(const Source& source, const Isa& isa);

}  // namespace tiletune
