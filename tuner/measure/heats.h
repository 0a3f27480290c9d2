// Where a kernel's buffers happen to lie can be worth a tenth of its time, and a busy neighbour
// slows some kernels more than others. So finals are held in heats, each on buffers of its own, and
// a heat that was disturbed may be held again.
#pragma once

#include <functional>

#include "tuner/measure/test_bench.h"

namespace tiletune {

struct HeatRules {
  int wanted = 1;
  // The most that may be held besides.
  int spare = 0;
  // The fastest call so far, if any. A heat in which nothing comes near it was disturbed.
  std::optional<double> fastest_seconds;
};

// `hold` times every finalist in the heat of that number. The result has the samples of the
// quietest heats, one heat after another and as many of each; or else the first failure.
BenchResult HoldHeats(const HeatRules& rules, const std::function<BenchResult(uint32_t)>& hold);

}  // namespace tiletune
