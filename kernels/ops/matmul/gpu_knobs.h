// Between the configs that users see and the schedule that the GPU's generator reads.
#pragma once

#include "kernels/ops/matmul/gpu_schedule.h"
#include "kernels/space/space.h"

namespace tiletune {

// Knobs and outer factors that the config leaves out keep their values from `base`.
GpuSchedule GpuOverlay(const Config& config, const GpuSchedule& base = {});

// These have only the knobs that mean something for the problem.
Config ToConfig(const MatmulProblem& problem, const GpuSchedule& schedule);
std::vector<Knob> GpuKnobs(const MatmulProblem& problem);

}  // namespace tiletune
