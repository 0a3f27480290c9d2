// The CPU matmul's knobs and constraints.
#pragma once

#include "kernels/gen/plan.h"
#include "kernels/space/definition.h"

namespace tiletune {

SpaceDefinition DefineCpuSpace(const Problem& problem);

}  // namespace tiletune
