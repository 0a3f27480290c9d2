// What suits a device's vectors, registers and caches: the values worth searching, and the
// configs worth trying first.
#pragma once

#include <vector>

#include "kernels/ops/matmul/cpu_schedule.h"
#include "kernels/space/definition.h"

namespace tiletune {

// The `fit` policy's values.
std::vector<Value> FitRows(const MatmulProblem& problem);
std::vector<Value> FitColumns(const MatmulProblem& problem);
std::vector<Value> FitDepths(const MatmulProblem& problem);
std::vector<Value> FitParts(const MatmulProblem& problem);

// As SpaceDefinition::suggest.
std::vector<Config> PromisingCpuConfigs(const MatmulProblem& problem, const Config& given,
                                        size_t count, const IsAllowed& is_allowed);

// The same, from configs that come with their estimates.
std::vector<Config> MostPromising(std::vector<std::pair<double, Config>> ranked, size_t count,
                                  const IsAllowed& is_allowed);

}  // namespace tiletune
