// The CPU matmul's knobs and constraints.
#pragma once

#include "kernels/ops/matmul/params.h"
#include "kernels/space/definition.h"

namespace tiletune {

SpaceDefinition DefineCpuSpace(const MatmulProblem& problem);

}  // namespace tiletune
