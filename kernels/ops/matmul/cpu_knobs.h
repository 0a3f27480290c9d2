// Between the configs that users see and the schedule that the CPU's generator reads.
#pragma once

#include "kernels/ops/matmul/cpu_schedule.h"
#include "kernels/space/space.h"

namespace tiletune {

// Knobs and outer factors that the config leaves out keep their values from `base`.
CpuSchedule Overlay(const Config& config, const CpuSchedule& base = {});

// These have only the knobs that mean something for the problem.
Config ToConfig(const MatmulProblem& problem, const CpuSchedule& schedule);
std::vector<Knob> CpuKnobs(const MatmulProblem& problem);

}  // namespace tiletune
