// The .toml file that describes a user's own kernel. These throw InputError.
#pragma once

#include "kernels/ops/operation.h"
#include "tuner/api/custom/kernel_folder.h"

namespace tiletune::api {

Workload ParseKernelFile(std::string_view bytes, const std::string& name,
                         const KernelFolder& folder);

// Adds the files that it leads to.
Workload ReadKernelFile(const std::string& path, std::vector<std::filesystem::path>& files);

}  // namespace tiletune::api
