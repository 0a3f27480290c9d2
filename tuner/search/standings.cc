#include "tuner/search/standings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tiletune {
namespace {

constexpr double kClearWin = 0.995;

// Whether the candidate has more of the duel's fastest samples than chance would give it. Without
// this test, a noisy device walks from one lucky winner to the next for ever.
bool LeadsBeyondChance(const Measurement& candidate, const Measurement& rival) {
  std::vector<double> pooled = candidate.samples;
  pooled.insert(pooled.end(), rival.samples.begin(), rival.samples.end());
  std::ranges::sort(pooled);
  const size_t count = std::max(pooled.size() / 3, std::min<size_t>(candidate.samples.size(), 4));
  const auto own = std::ranges::count_if(
      candidate.samples, [&](double sample) { return sample <= pooled[count - 1]; });
  const auto n = static_cast<double>(count);
  return static_cast<double>(own) >= std::min(n, n / 2 + std::sqrt(n));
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
    incumbent_ = incumbents_.emplace_back(candidate.config);
    return Put({candidate.config, QuietSeconds(candidate), candidate.conditions, "",
                candidate.program_hash});
  }
  const Measurement& rival = duel[1];
  const double cost = QuietSeconds(candidate) / QuietSeconds(rival) * yardsticks_.at(rival.config);
  // With several devices at work, the rival may have lost its title since the duel began.
  if (!incumbent_ ||
      (cost < kClearWin * yardsticks_.at(*incumbent_) && LeadsBeyondChance(candidate, rival))) {
    incumbent_ = incumbents_.emplace_back(candidate.config);
  }
  return Put({candidate.config, cost, candidate.conditions, "", candidate.program_hash});
}

Trial Standings::Promote(const std::string& config, double ratio) {
  Trial trial = trials_[index_.at(config)];
  trial.cost = ratio * yardsticks_.at(*incumbent_);
  incumbent_ = incumbents_.emplace_back(config);
  return Put(trial);
}

Trial Standings::EnterFailure(const Trial& failed) {
  const std::string& config = failed.config;
  Trial trial = Put(failed);
  for (Trial& other : trials_) {
    if (other.duplicate_of == config) other.cost = failed.cost;
  }
  if (incumbent_ == config) {
    incumbent_.reset();
    if (const auto leaders = Leaders(1); !leaders.empty()) incumbent_ = leaders[0];
  }
  return trial;
}

Trial Standings::EnterDuplicate(const std::string& config, const std::string& original) {
  const Trial& measured = trials_[index_.at(original)];
  return Put({config, measured.cost, measured.conditions, original});
}

std::string Standings::OriginalOf(const std::string& config) const {
  const std::string duplicate_of = Contains(config) ? trials_[index_.at(config)].duplicate_of : "";
  return duplicate_of.empty() ? config : duplicate_of;
}

std::vector<std::string> Standings::Leaders(size_t count) const {
  std::multimap<double, std::string> by_cost;
  for (const Trial& trial : trials_) {
    const auto* cost = std::get_if<double>(&trial.cost);
    if (cost != nullptr && trial.duplicate_of.empty())
      by_cost.emplace(trial.config == incumbent_ ? 0 : *cost, trial.config);
  }
  std::vector<std::string> leaders;
  for (const auto& [cost, config] : by_cost) {
    if (leaders.size() < count) leaders.push_back(config);
  }
  return leaders;
}

Trial Standings::Put(Trial trial) {
  if (const auto* cost = std::get_if<double>(&trial.cost)) yardsticks_[trial.config] = *cost;
  const auto [entry, is_new] = index_.try_emplace(trial.config, trials_.size());
  return (is_new ? trials_.emplace_back() : trials_[entry->second]) = std::move(trial);
}

// The very fastest is left out: it may be from before a change of pace that its rival never saw.
double QuietSeconds(const Measurement& measurement) {
  std::vector<double> samples = measurement.samples;
  const ptrdiff_t rounds = std::ssize(samples) / measurement.heats;
  const ptrdiff_t count = rounds / 4;
  double sum = 0;
  for (int heat = 0; heat < measurement.heats; ++heat) {
    const auto first = samples.begin() + heat * rounds;
    std::sort(first, first + rounds);
    sum += count == 0 ? *first
                      : std::reduce(first + 1, first + 1 + count) / static_cast<double>(count);
  }
  return sum / measurement.heats;
}

}  // namespace tiletune
