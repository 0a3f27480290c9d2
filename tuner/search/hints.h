#pragma once

#include <vector>

#include "kernels/space/space.h"
#include "tuner/log/log.h"

namespace tiletune {

// The log's best configs for near shapes and like devices, as points of this space, the likeliest
// first. They only order a search: none is taken for measured.
std::vector<Point> FindHints(const Log& log, const Task& task, const Space& space);

}  // namespace tiletune
