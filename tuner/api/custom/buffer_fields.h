// The buffers of a kernel's file, with their data.
#pragma once

#include "kernels/ops/custom/definition.h"
#include "tuner/api/custom/kernel_folder.h"
#include "tuner/api/custom/toml.h"

namespace tiletune::api {

// Fills in the buffers of a definition that has its defines. Throws InputError.
void ReadBuffers(const Toml& file, const KernelFolder& folder, CustomDefinition& definition,
                 Oracle& oracle);

}  // namespace tiletune::api
