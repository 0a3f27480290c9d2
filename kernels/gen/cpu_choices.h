// What suits a device's vectors, registers and caches: the values worth searching, and the
// configs worth trying first.
#pragma once

#include <vector>

#include "kernels/gen/cpu_schedule.h"
#include "kernels/space/definition.h"

namespace tiletune {

// The `fit` policy's values.
std::vector<Value> FitRows(const Problem& problem);
std::vector<Value> FitColumns(const Problem& problem);
std::vector<Value> FitDepths(const Problem& problem);
std::vector<Value> FitParts(const Problem& problem);

// As SpaceDefinition::suggest.
std::vector<Config> PromisingCpuConfigs(const Problem& problem, const Config& given, size_t count,
                                        const IsAllowed& is_allowed);

}  // namespace tiletune
