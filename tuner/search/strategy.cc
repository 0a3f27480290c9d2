#include "tuner/search/strategy.h"

#include <array>

#include "common/error.h"
#include "tuner/log/log.h"
#include "tuner/search/bayes.h"
#include "tuner/search/descent.h"
#include "tuner/search/guided.h"
#include "tuner/search/sweep.h"

namespace tiletune {
namespace {

using Made = std::unique_ptr<Strategy>;

struct Ingredients {
  const Space& space;
  uint64_t seed;
  const std::function<std::vector<Point>()>& find_hints;
};

Made MakeBayes(const Ingredients& i) {
  return std::make_unique<Bayes>(i.space, i.seed, i.find_hints());
}

struct StrategyRow {
  std::string_view name;
  Made (*make)(const Ingredients&);
};

constexpr std::array kStrategies = std::to_array<StrategyRow>({
    {"auto",
     [](const Ingredients& i) -> Made {
       if (!i.space.has_cost_model) return MakeBayes(i);
       return std::make_unique<Guided>(i.space, i.seed, i.find_hints());
     }},
    {"bayes", MakeBayes},
    {"descent",
     [](const Ingredients& i) -> Made { return std::make_unique<Descent>(i.space, i.seed); }},
    {"grid", [](const Ingredients& i) -> Made { return std::make_unique<GridSweep>(i.space); }},
    {"random",
     [](const Ingredients& i) -> Made { return std::make_unique<RandomSweep>(i.space, i.seed); }},
});

}  // namespace

std::vector<std::string> StrategyNames() {
  std::vector<std::string> names;
  for (const StrategyRow& row : kStrategies) names.emplace_back(row.name);
  return names;
}

std::unique_ptr<Strategy> MakeStrategy(const std::string& name, const Space& space, uint64_t seed,
                                       const std::function<std::vector<Point>()>& find_hints) {
  // To time a winner again takes no proposals.
  const std::string wanted = name == kRemeasuring ? "grid" : name;
  for (const StrategyRow& row : kStrategies) {
    if (row.name == wanted) return row.make({space, seed, find_hints});
  }
  ReportBug("unknown strategy");
}

}  // namespace tiletune
