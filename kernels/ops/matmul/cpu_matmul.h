#pragma once

#include "kernels/ops/matmul/cpu_schedule.h"
#include "kernels/ops/matmul/params.h"

namespace tiletune {

// The schedule must meet the constraints in cpu_space.h.
Plan GenerateCpuMatmul(const MatmulProblem& problem, const CpuSchedule& schedule);

}  // namespace tiletune
