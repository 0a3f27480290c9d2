#include "tuner/search/finals.h"

#include <algorithm>
#include <set>

#include "kernels/space/config.h"

namespace tiletune {
namespace {

constexpr size_t kMaxLeaders = 6;
constexpr size_t kMaxOutsiders = 5;
constexpr size_t kMaxFormerIncumbents = 4;
constexpr size_t kMaxFinalists = 4;
// Wider than the usual error of a duel, than its error in a burst of noise, and than that of a
// race.
constexpr double kLeaderMargin = 1.1;
constexpr double kOutsiderMargin = 1.5;
constexpr double kFinalistMargin = 1.04;
// The time of a call beyond which a duel's samples each span many bursts.
constexpr double kLongCallSeconds = 5e-3;

// The innermost factors of the first two knobs, which make the register tile.
std::string Family(const std::string& spelling) {
  Config config = ParseConfig(spelling);
  config.resize(std::min<size_t>(config.size(), 2));
  for (Setting& setting : config) {
    if (const auto* factors = std::get_if<Factors>(&setting.value))
      setting.value = Factors{factors->back()};
  }
  return Spell(config);
}

}  // namespace

// The leaders are mostly variants of one tile, and would crowd out another that had an unlucky
// duel.
std::vector<std::string> Contenders(const Standings& standings, double call_seconds) {
  const std::vector<std::string> ranking = standings.Leaders(standings.trials().size());
  // The very lowest costs may be lucky ones, so they do not set the mark.
  const double mark = *standings.Cost(ranking[std::min(kMaxLeaders / 2, ranking.size() - 1)]);
  const double outsider_margin = call_seconds < kLongCallSeconds ? kOutsiderMargin : kLeaderMargin;
  std::vector<std::string> contenders;
  std::set<std::string> families;
  size_t outsiders = 0;
  for (const std::string& config : ranking) {
    const double ratio = *standings.Cost(config) / mark;
    const bool is_first_of_family = families.insert(Family(config)).second;
    const bool is_leader =
        contenders.empty() || (contenders.size() < kMaxLeaders && ratio <= kLeaderMargin);
    if (is_leader ||
        (is_first_of_family && ratio <= outsider_margin && outsiders++ < kMaxOutsiders))
      contenders.push_back(config);
  }
  // One lucky win lowers the cost of all that come after it, and so may bury the true best.
  const std::span<const std::string> past = standings.incumbents();
  for (const std::string& config : past.last(std::min(past.size(), kMaxFormerIncumbents))) {
    if (standings.Cost(config) && std::ranges::count(contenders, config) == 0)
      contenders.push_back(config);
  }
  return contenders;
}

std::vector<std::string> Finalists(std::span<const Measurement> race) {
  std::multimap<double, std::string> by_time;
  for (const Measurement& runner : race) by_time.emplace(QuietSeconds(runner), runner.config);
  std::vector<std::string> finalists;
  for (const auto& [seconds, config] : by_time) {
    if (finalists.size() == kMaxFinalists || seconds > kFinalistMargin * by_time.begin()->first)
      break;
    finalists.push_back(config);
  }
  return finalists;
}

size_t JudgeFinals(std::span<const Measurement> finalists, std::optional<size_t> baseline) {
  const size_t winner = std::ranges::min_element(finalists, {}, QuietSeconds) - finalists.begin();
  const auto median = [&](size_t i) { return Summarize(finalists[i].samples).seconds; };
  return baseline && median(*baseline) < median(winner) ? *baseline : winner;
}

}  // namespace tiletune
