// What suits a device's vectors, registers and caches: the values worth searching, and the
// schedules worth trying first.
#pragma once

#include <functional>
#include <vector>

#include "kernels/gen/cpu_schedule.h"

namespace tiletune {

// The `fit` policy's values.
std::vector<Value> FitRows(const Problem& problem);
std::vector<Value> FitColumns(const Problem& problem);
std::vector<Value> FitDepths(const Problem& problem);
std::vector<Value> FitParts(const Problem& problem);

// Up to `count` allowed schedules that agree with `given`, the most promising first.
// If none is allowed, one that is not.
std::vector<CpuSchedule> PromisingSchedules(const Problem& problem, const Config& given,
                                            size_t count,
                                            const std::function<bool(const Config&)>& is_allowed);

}  // namespace tiletune
