// For kernel_tuner_recorded.py. Reads a complete recorded space, and prints for each seed the
// trials that a strategy takes to come near the best.
//   trials-to-best-bench STRATEGY SEEDS MOST_TRIALS SHARE_OF_BEST < TABLE
// A line of the table is a config and its time, which is 0 if it failed.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <set>

#include "tuner/search/strategy.h"

namespace tiletune {
namespace {

struct RecordedSpace {
  Space space{.has_cost_model = false};
  std::map<Point, double> times;
  double best = HUGE_VAL;
};

RecordedSpace ReadRecordedSpace() {
  std::vector<std::pair<Config, double>> rows;
  std::string config;
  for (double time = 0; std::cin >> config >> time;) rows.emplace_back(ParseConfig(config), time);

  RecordedSpace recorded;
  for (size_t i = 0; i < rows.front().first.size(); ++i) {
    std::set<Value> values;
    for (const auto& [settings, time] : rows) values.insert(settings[i].value);
    recorded.space.knobs.push_back(
        {rows.front().first[i].knob, {""}, {values.begin(), values.end()}});
  }
  for (const auto& [settings, time] : rows) {
    recorded.times[recorded.space.Nearest(settings)] = time;
    if (time > 0) recorded.best = std::min(recorded.best, time);
  }
  return recorded;
}

// Kernel Tuner has no default, so here that is a random config. One more than `most` is a miss.
int CountTrials(RecordedSpace& recorded, const std::string& name, int seed, int most,
                double share) {
  std::mt19937_64 random(~static_cast<uint64_t>(seed));
  const auto start = static_cast<ptrdiff_t>(random() % recorded.times.size());
  recorded.space.seeds = {std::next(recorded.times.begin(), start)->first};
  const auto strategy =
      MakeStrategy(name, recorded.space, seed, [] { return std::vector<Point>(); });
  std::set<Point> tried;
  const auto is_fresh = [&](const Point& p) {
    return recorded.times.contains(p) && !tried.contains(p);
  };
  for (int trials = 1; trials <= most; ++trials) {
    const Point point = strategy->Propose(is_fresh).value();
    tried.insert(point);
    const double time = recorded.times.at(point);
    if (time > 0 && recorded.best / time >= share) return trials;
    time > 0 ? strategy->Observe(point, time) : strategy->ObserveFailure(point);
  }
  return most + 1;
}

}  // namespace
}  // namespace tiletune

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  tiletune::RecordedSpace recorded = tiletune::ReadRecordedSpace();
  for (int seed = 0; seed < std::stoi(arguments.at(1)); ++seed) {
    fmt::print("{}\n", CountTrials(recorded, arguments[0], seed, std::stoi(arguments.at(2)),
                                   std::stod(arguments.at(3))));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
