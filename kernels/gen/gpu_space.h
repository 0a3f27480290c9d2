// The GPU matmul's knobs, and its constraints, which come from the device's limits.
#pragma once

#include "kernels/gen/plan.h"
#include "kernels/space/definition.h"

namespace tiletune {

// Throws InputError, naming the limit, if the workload's own tensors exceed one.
SpaceDefinition DefineGpuSpace(const Problem& problem);

struct Misfit {
  std::string reason;
  std::string remedy;
};

// Empty unless its tensors are too large for the GPU, or too many.
std::optional<Misfit> FindMisfit(const Workload& workload, const GpuLimits& gpu);

}  // namespace tiletune
