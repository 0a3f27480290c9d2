// The shader for a map. A row is the elements that have the same reductions, and a team of threads
// works those out together before it shares out the row. With no reduction, a row is one vector.
#pragma once

#include <optional>
#include <string>

#include "kernels/gen/plan.h"
#include "kernels/map/term.h"
#include "kernels/space/config.h"

namespace tiletune {

// How many of the map's axes, from the first, tell the reduction's values apart.
size_t LevelOf(const Term& reduction);

// A phrase about "it", unless this GPU can compute the map.
std::optional<std::string> WhyNotOnGpu(const Map& map, const GpuLimits& gpu);

// Its one knob is `team`, the threads that share a row. These are the other sizes that it may have.
std::vector<Config> OtherGpuMapConfigs(const Map& map);

// It binds what a CPU's kernel would.
Stage GenerateGpuMap(const Map& map, const Config& config = {});

}  // namespace tiletune
