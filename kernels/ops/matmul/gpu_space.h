// The GPU matmul's knobs, and its constraints, which come from the device's limits.
#pragma once

#include "kernels/ops/matmul/params.h"
#include "kernels/space/definition.h"

namespace tiletune {

SpaceDefinition DefineGpuSpace(const MatmulProblem& problem);

}  // namespace tiletune
