// A log's best times against those of an older log.
#pragma once

#include <span>

#include "tuner/cli/arguments.h"
#include "tuner/log/log.h"

namespace tiletune {

// For those workloads, or all if none is given. Prints what has slowed or gone, and returns the
// exit status.
int CheckForRegressions(const Arguments& a, std::span<const Workload> workloads, const Log& log);

}  // namespace tiletune
