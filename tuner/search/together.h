// Several searches that share one time, which goes where the most run time can still be saved.
#pragma once

#include "tuner/search/tune.h"

namespace tiletune {

struct SharedSearch {
  Search search;
  // How often its workload runs.
  double count = 1;
  // Whether it leaves the time to the others once its gains stop.
  bool may_converge = false;
};

struct TimedResult {
  SearchResult result;
  double wall_seconds = 0;
};

// Each gets one trial and its finals, however short the time. Waiting for a device does not count.
std::vector<TimedResult> TuneTogether(std::vector<SharedSearch> searches, double seconds,
                                      Compiler& compiler, DevicePool& pool, Log& log);

}  // namespace tiletune
