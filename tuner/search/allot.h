// Which of several searches gets the next slice of a time that they share.
#pragma once

#include <cstdint>

namespace tiletune {

struct Prospect {
  // Of one call of the best kernel, and of one at the device's peak. 0 where that is not known.
  double seconds = 0;
  double least_seconds = 0;
  double seconds_per_trial = 0;
  int64_t trials_without_gain = 0;
};

// A guess at the run time that a second of searching would save, for a workload that runs `count`
// times. The search with the most goes next.
double Promise(const Prospect& prospect, double count);

}  // namespace tiletune
