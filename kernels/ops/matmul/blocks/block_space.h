#pragma once

#include "kernels/ops/matmul/blocks/block_schedule.h"
#include "kernels/space/definition.h"

namespace tiletune {

SpaceDefinition DefineBlockSpace(const MatmulProblem& problem);

// The base, with whatever the config sets.
BlockSchedule BlockOverlay(const Config& config, const BlockSchedule& base = {});

}  // namespace tiletune
