#pragma once

#include "kernels/ops/matmul/gpu_schedule.h"
#include "kernels/ops/matmul/params.h"

namespace tiletune {

// The schedule must meet the constraints in gpu_space.h.
Plan GenerateGpuMatmul(const MatmulProblem& problem, const GpuSchedule& schedule);

}  // namespace tiletune
