#pragma once

#include "tuner/report/digest.h"
#include "tuner/report/html.h"

namespace tiletune {

// The best speed so far against the time searched, over a sample of the trials.
Html ProgressChart(const TaskDigest& task);

// A log does not have the bytes that a user's own kernel moves.
inline bool IsOnRoofline(const TaskDigest& task) { return !task.workload->is_custom(); }

// The best kernels of one setup, under its limits where they are known.
Html RooflineChart(const LogDigest& digest, size_t setup);

Html TemperatureChart(std::span<const Xy> readings);

// The most telling first.
Html KnobBars(const KnobShares& shares);

}  // namespace tiletune
