// Which probes show a device's limits, and what their times mean.
#pragma once

#include <span>
#include <vector>

#include "kernels/gen/probes.h"
#include "kernels/target/target.h"
#include "tuner/log/records.h"

namespace tiletune {

std::vector<Probe> ProbesFor(const Target& target, bool with_bandwidth);

// `seconds` has the fastest call of each probe, or 0 for one that was not timed.
Limits LimitsFrom(std::span<const Probe> probes, std::span<const double> seconds,
                  const Target& target, const DType& dtype);

}  // namespace tiletune
