#pragma once

#include "kernels/ops/matmul/cpu_schedule.h"

namespace tiletune {

// A rough time for one call, good only for ranking register tiles, forms and thread splits.
double EstimateCycles(const MatmulProblem& problem, const CpuSchedule& schedule);

}  // namespace tiletune
