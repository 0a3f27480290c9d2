// Which devices a model is compiled for.
#pragma once

#include "tuner/api/model/compile.h"

namespace tiletune::api {

struct BuildRequest {
  // For this one device.
  DeviceOptions options;
  model::ModelDevices devices;
  // In a library.
  std::optional<Abi> abi;
  // Nobody named it. It is for a device on which those that were named cannot run.
  bool is_fallback = false;
};

// Those that are named. An ABI that none of them is for gets the device that the layers were tuned
// on, or else any of its system. Throws InputError or JobError.
std::vector<BuildRequest> ListBuildRequests(const CompileOptions& options,
                                            const WorkloadList& layers, const Context& context);

// The next build that a library needs if it is to run on all of its ABI's devices: a GPU's own CPU,
// and then the plainest processor.
std::optional<BuildRequest> NextFallback(std::span<const BuildRequest> requests,
                                         std::span<const CompiledBuild> builds);

}  // namespace tiletune::api
