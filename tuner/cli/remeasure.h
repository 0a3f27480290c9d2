#pragma once

#include <vector>

#include "tuner/cli/arguments.h"

namespace tiletune {

// Spells out a --remeasure that names no workloads: a command for each device, number of threads,
// instruction set and cache mode that has winners in the log and that the agents offer.
// Notes those that they do not, and throws JobError if that is all of them.
std::vector<Arguments> PlanRemeasuring(const Arguments& arguments);

}  // namespace tiletune
