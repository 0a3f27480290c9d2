#include "tuner/search/strategy.h"

#include "common/error.h"
#include "tuner/log/log.h"
#include "tuner/search/descent.h"
#include "tuner/search/guided.h"
#include "tuner/search/sweep.h"

namespace tiletune {

std::vector<std::string> StrategyNames() { return {"auto", "model", "descent", "grid", "random"}; }

std::unique_ptr<Strategy> MakeStrategy(const std::string& name, const Space& space, uint64_t seed,
                                       const std::function<std::vector<Point>()>& find_hints) {
  if (name == "auto") return std::make_unique<Guided>(space, seed, find_hints(), false);
  if (name == "model") return std::make_unique<Guided>(space, seed, find_hints(), true);
  if (name == "descent") return std::make_unique<Descent>(space, seed);
  // To time a winner again takes no proposals.
  if (name == "grid" || name == kRemeasuring) return std::make_unique<GridSweep>(space);
  if (name == "random") return std::make_unique<RandomSweep>(space, seed);
  ReportBug("unknown strategy");
}

}  // namespace tiletune
