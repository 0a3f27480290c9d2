// What suits a kind of GPU: the values worth searching, and the configs worth trying first.
#pragma once

#include <array>
#include <vector>

#include "kernels/ops/matmul/gpu_schedule.h"
#include "kernels/space/definition.h"

namespace tiletune {

inline constexpr std::array kSearchedGroups = {1, 4};

// The `fit` policy's values.
std::vector<Value> FitGpuRows(const MatmulProblem& problem);
std::vector<Value> FitGpuColumns(const MatmulProblem& problem);
std::vector<Value> FitGpuDepths(const MatmulProblem& problem);
std::vector<Value> FitGpuSplits(const MatmulProblem& problem);

// As SpaceDefinition::suggest. The estimate is crude, so they are the best of different families.
std::vector<Config> PromisingGpuConfigs(const MatmulProblem& problem, const Config& given,
                                        size_t count, const IsAllowed& is_allowed);

}  // namespace tiletune
