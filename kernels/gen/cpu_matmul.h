#pragma once

#include "kernels/gen/cpu_schedule.h"
#include "kernels/gen/plan.h"

namespace tiletune {

// The schedule must meet the constraints in cpu_space.h.
Plan GenerateCpuMatmul(const Problem& problem, const CpuSchedule& schedule);

}  // namespace tiletune
