// A user's C function. Unlike our own kernels, it may have data and call the C library.
#pragma once

#include "agent/worker/backend.h"

namespace tiletune {

// For a valid program whose kernel has a Linkage, with an address for each buffer. Throws JobError.
std::unique_ptr<LoadedProgram> LoadLinked(const Program& program,
                                          std::span<std::byte* const> buffers);

}  // namespace tiletune
