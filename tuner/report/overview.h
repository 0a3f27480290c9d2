// The first sections of a report, which answer what a reader has come for.
#pragma once

#include "tuner/report/digest.h"
#include "tuner/report/layout.h"

namespace tiletune {

// For a digest that has sources.
Section Gains(const LogDigest& digest);
Section NextSteps(const LogDigest& digest);

// Of the device's peak, if that is known.
std::optional<double> ShareOfPeak(const TaskDigest& task, const Setup& setup);

}  // namespace tiletune
