#pragma once

#include <vector>

#include "tuner/api/tune.h"

namespace tiletune::api {

// Spells out a --remeasure that names no workloads: a command for each device, number of threads,
// instruction set and cache mode that has winners in the log and that the agents offer.
// Notes those that they do not, and throws JobError if that is all of them.
std::vector<TuneOptions> PlanRemeasuring(const TuneOptions& options, const Context& context);

}  // namespace tiletune::api
