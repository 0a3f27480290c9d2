#include "tuner/search/standings.h"

#include <algorithm>
#include <cmath>

namespace tiletune {
namespace {

constexpr double kClearWin = 0.995;

double MedianRatio(std::span<const double> over, std::span<const double> under) {
  std::vector<double> ratios;
  for (size_t round = 0; round < over.size(); ++round) ratios.push_back(over[round] / under[round]);
  return Summarize(ratios).seconds;
}

}  // namespace

Standings::Standings(std::vector<Trial> logged, std::optional<std::string> incumbent)
    : incumbent_(std::move(incumbent)) {
  for (Trial& trial : logged) Put(std::move(trial));
  if (incumbent_ && !Cost(*incumbent_)) incumbent_.reset();
  if (const std::vector<std::string> leaders = Leaders(1); !leaders.empty())
    incumbent_ = leaders[0];
}

std::optional<double> Standings::Cost(const std::string& config) const {
  const auto found = index_.find(config);
  const auto* cost =
      found == index_.end() ? nullptr : std::get_if<double>(&trials_[found->second].cost);
  return cost == nullptr ? std::nullopt : std::optional(*cost);
}

Trial Standings::Enter(const std::vector<Measurement>& duel) {
  const Measurement& candidate = duel[0];
  if (duel.size() == 1) {
    incumbent_ = candidate.config;
    return Put({candidate.config, Summarize(candidate.samples).seconds});
  }
  const Measurement& rival = duel[1];
  const double ratio = MedianRatio(candidate.samples, rival.samples);
  // An interruption of the incumbent can win a round, but does not change its fastest time.
  const double at_best = std::ranges::min(candidate.samples) / std::ranges::min(rival.samples);
  const double judged = std::max(ratio, std::min(at_best, 1 / kClearWin));
  if (judged < kClearWin) incumbent_ = candidate.config;
  return Put({candidate.config, judged * std::get<double>(trials_[index_.at(rival.config)].cost)});
}

Trial Standings::EnterFailure(const std::string& config, const Failure& failure) {
  Trial trial = Put({config, failure});
  if (incumbent_ == config) {
    incumbent_.reset();
    if (const auto leaders = Leaders(1); !leaders.empty()) incumbent_ = leaders[0];
  }
  return trial;
}

std::vector<std::string> Standings::Leaders(size_t count) const {
  std::multimap<double, std::string> by_cost;
  for (const Trial& trial : trials_) {
    const auto* cost = std::get_if<double>(&trial.cost);
    if (cost != nullptr) by_cost.emplace(trial.config == incumbent_ ? 0 : *cost, trial.config);
  }
  std::vector<std::string> leaders;
  for (const auto& [cost, config] : by_cost) {
    if (leaders.size() < count) leaders.push_back(config);
  }
  return leaders;
}

Trial Standings::Put(Trial trial) {
  const auto [entry, is_new] = index_.try_emplace(trial.config, trials_.size());
  return (is_new ? trials_.emplace_back() : trials_[entry->second]) = std::move(trial);
}

size_t JudgeFinals(std::span<const Measurement> finalists, std::optional<size_t> baseline) {
  // Each round's own pace, as the geometric mean of its samples.
  std::vector<double> pace(finalists[0].samples.size(), 1);
  for (const Measurement& finalist : finalists) {
    for (size_t round = 0; round < pace.size(); ++round) {
      pace[round] *= std::pow(finalist.samples[round], 1 / static_cast<double>(finalists.size()));
    }
  }
  const auto score = [&](const Measurement& m) { return MedianRatio(m.samples, pace); };
  const size_t winner = std::ranges::min_element(finalists, {}, score) - finalists.begin();
  const auto median = [&](size_t i) { return Summarize(finalists[i].samples).seconds; };
  return baseline && median(*baseline) < median(winner) ? *baseline : winner;
}

}  // namespace tiletune
