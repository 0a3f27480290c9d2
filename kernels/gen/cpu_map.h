// The kernel for a map. It waits mostly for memory, so it has few knobs; see map_schedule.h.
#pragma once

#include "kernels/gen/plan.h"
#include "kernels/map/term.h"
#include "kernels/space/config.h"

namespace tiletune {

// The kernel binds its result, and then each tensor in the order of TensorsRead. The map has at
// least one element, unless that is for a run to say.
Stage GenerateCpuMap(const Map& map, const Target& target, const Config& config = {});

}  // namespace tiletune
