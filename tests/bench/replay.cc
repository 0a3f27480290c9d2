// Each strategy against each recording, with no clock.

#include "tests/support/replay.h"

#include <fmt/core.h>

#include <algorithm>

#include "tuner/search/strategy.h"

namespace tiletune {
namespace {

constexpr int kSeeds = 9;

void PrintCell(const Recording& recording, const std::string& strategy) {
  std::vector<int64_t> trials;
  double cost = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Replay replay(recording, seed);
    WinningCost(recording, replay, strategy, seed, {.trials = 120});
    trials.push_back(replay.trials_to_near_best());
    Replay brief(recording, seed);
    cost += WinningCost(recording, brief, strategy, seed, {.trials = 25}) / kSeeds;
  }
  std::ranges::sort(trials);
  fmt::print(" | {}; {}; {:.3f}", trials[kSeeds / 2], trials.back(), cost);
}

}  // namespace
}  // namespace tiletune

int main() {
  const std::vector<std::string> strategies = {"auto", "descent", "random"};
  fmt::print(
      "Trials to within 3% of the best, median; worst (120 at most); the winner of 25 over the "
      "best\n");
  fmt::print("| Recording | Configs | auto | descent | random |\n");
  for (const tiletune::Recording& recording : tiletune::Recording::All()) {
    fmt::print("| {} | {}", recording.name, recording.costs.size());
    for (const std::string& strategy : strategies) tiletune::PrintCell(recording, strategy);
    fmt::print(" |\n");
  }
}
