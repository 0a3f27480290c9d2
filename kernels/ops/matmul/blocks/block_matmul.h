#pragma once

#include "kernels/ops/matmul/blocks/block_schedule.h"

namespace tiletune {

Plan GenerateBlockMatmul(const MatmulProblem& problem, const BlockSchedule& schedule);

}  // namespace tiletune
