// The CPU matmul's knobs and constraints.
#pragma once

#include "kernels/ops/matmul/cpu_schedule.h"
#include "kernels/space/definition.h"

namespace tiletune {

SpaceDefinition DefineCpuSpace(const MatmulProblem& problem);

// On the number of work items.
Constraint PartsConstraint(const MatmulProblem& problem, Parts (*parts_of)(const Config&));

}  // namespace tiletune
