// What a schedule would cost on a kind of GPU.
#pragma once

#include "kernels/gen/gpu_character.h"
#include "kernels/ops/matmul/gpu_schedule.h"

namespace tiletune {

// A rough time for one call, good only for ranking.
CostEstimate EstimateGpuCost(const MatmulProblem& problem, const GpuSchedule& schedule);

}  // namespace tiletune
