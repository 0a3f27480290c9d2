#include "tuner/model/decision_search.h"

#include <algorithm>
#include <array>

namespace tiletune::model {
namespace {

// A site with less of the model's time is not worth a trial.
constexpr double kLeastShare = 0.002;
// What an option must save of its site's time.
constexpr double kLeastGain = 0.015;
// The steps that two trials have in common show the device's drift, if they are this much of the
// time.
constexpr double kTellingShare = 0.25;

// Each gets this share of the time that is left when its turn comes.
constexpr auto kTopics = std::to_array<std::pair<Topic, double>>(
    {{Topic::kForm, 0.3}, {Topic::kFusion, 0.3}, {Topic::kStrips, 0.4}, {Topic::kKernel, 1}});

// By site.
using Seconds = std::map<std::string, double>;
// By label.
using Owners = std::map<std::string, std::string>;

// The steps that no site has changed are under the empty name. One that only a change has brought
// about, as a copy into another layout, goes to the nearest site.
Seconds TimeBySite(const ModelTrial& trial, const ModelTrial& other, const Owners& owners) {
  std::set<std::pair<std::string, std::string>> theirs;
  for (const TimedStep& step : other.steps) theirs.emplace(step.node, step.code);
  std::map<int64_t, std::string> owned;
  for (int64_t i = 0; const TimedStep& step : trial.steps) {
    const auto owner = owners.find(owners.contains(step.site) ? step.site : step.node);
    if (owner != owners.end()) owned[i] = owner->second;
    ++i;
  }
  Seconds seconds;
  for (int64_t i = 0; i < std::ssize(trial.steps); ++i) {
    const TimedStep& step = trial.steps[i];
    auto nearest = owned.lower_bound(i);
    if (nearest != owned.begin() &&
        (nearest == owned.end() || i - std::prev(nearest)->first <= nearest->first - i))
      --nearest;
    const bool is_changed = owned.contains(i) || !theirs.contains({step.node, step.code});
    seconds[is_changed && !owned.empty() ? nearest->second : ""] += step.seconds;
  }
  return seconds;
}

double TotalOf(const ModelTrial& trial) {
  double total = 0;
  for (const TimedStep& step : trial.steps) total += step.seconds;
  return total;
}

class DecisionSearch {
 public:
  DecisionSearch(ModelTrial first, const ModelTrials& trials)
      : best_(std::move(first)), trials_(trials) {}

  // It keeps time for the two trials that confirm what it has found.
  void Settle(Topic topic, double share) {
    const double reserve = (1 - share) * trials_.seconds_left();
    std::map<std::string, std::vector<std::string>> untried = OptionsWorthTrying(topic);
    Answers winners;
    Seconds gains;
    for (bool is_first = true;
         trials_.seconds_left() - (is_first ? 0 : reserve) > 3 * trial_seconds_; is_first = false) {
      const Answers changes = TakeNext(untried);
      if (changes.empty()) break;
      const std::optional<ModelTrial> trial = Run(changes);
      for (const auto& [site, gain] : trial ? Gains(best_, *trial, changes) : Seconds()) {
        if (gain > gains[site])
          std::tie(gains[site], winners[site]) = std::pair(gain, changes.at(site));
      }
    }
    if (!winners.empty()) Confirm(winners);
  }

  const Answers& answers() const { return best_.decisions.taken(); }

 private:
  std::map<std::string, std::vector<std::string>> OptionsWorthTrying(Topic topic) const {
    Seconds by_label;
    for (const TimedStep& step : best_.steps)
      by_label[topic == Topic::kKernel ? step.site : step.node] += step.seconds;
    const double least = kLeastShare * TotalOf(best_);
    std::map<std::string, std::vector<std::string>> untried;
    for (const auto& [site, question] : best_.decisions.questions()) {
      double seconds = 0;
      for (const std::string& label : question.labels) seconds += by_label[label];
      if (question.topic != topic || seconds < least) continue;
      untried[site] = {question.options.rbegin(), question.options.rend()};
      std::erase(untried[site],
                 answers().contains(site) ? answers().at(site) : question.options.front());
    }
    return untried;
  }

  // No two have a step in common.
  Answers TakeNext(std::map<std::string, std::vector<std::string>>& untried) const {
    Answers changes;
    std::set<std::string> taken;
    for (auto& [site, options] : untried) {
      const std::set<std::string>& labels = best_.decisions.questions().at(site).labels;
      if (options.empty() ||
          std::ranges::any_of(labels, [&](const auto& label) { return taken.contains(label); }))
        continue;
      taken.insert(labels.begin(), labels.end());
      changes[site] = options.back();
      options.pop_back();
    }
    return changes;
  }

  // Of the sites that gain enough.
  Seconds Gains(const ModelTrial& before, const ModelTrial& after, const Answers& changes) const {
    Owners owners;
    for (const auto& [site, option] : changes) {
      for (const std::string& label : best_.decisions.questions().at(site).labels)
        owners.emplace(label, site);
    }
    Seconds old_times = TimeBySite(before, after, owners);
    Seconds new_times = TimeBySite(after, before, owners);
    const bool shows_drift = old_times[""] >= kTellingShare * TotalOf(before) && new_times[""] > 0;
    const double drift = shows_drift ? new_times[""] / old_times[""] : 1;
    Seconds gains;
    for (const auto& [site, option] : changes) {
      const double gain = old_times[site] - new_times[site] / drift;
      if (gain > kLeastGain * old_times[site] && new_times[site] > 0) gains[site] = gain;
    }
    return gains;
  }

  // Both sides are timed afresh, as the luck of either may have made a winner.
  void Confirm(const Answers& winners) {
    std::optional<ModelTrial> challenger = Run(winners);
    std::optional<ModelTrial> incumbent = Run({});
    if (!challenger || !incumbent) return;
    Answers confirmed;
    for (const auto& [site, gain] : Gains(*incumbent, *challenger, winners))
      confirmed[site] = winners.at(site);
    if (!confirmed.empty() && confirmed != winners) challenger = Run(confirmed);
    best_ = std::move(confirmed.empty() || !challenger ? *incumbent : *challenger);
  }

  std::optional<ModelTrial> Run(Answers changes) {
    changes.insert(answers().begin(), answers().end());
    const double before = trials_.seconds_left();
    std::optional<ModelTrial> trial = trials_.run(changes);
    trial_seconds_ = before - trials_.seconds_left();
    return trial;
  }

  ModelTrial best_;
  const ModelTrials& trials_;
  // Of the latest.
  double trial_seconds_ = 0;
};

}  // namespace

Answers SearchDecisions(ModelTrial first, const ModelTrials& trials) {
  DecisionSearch search(std::move(first), trials);
  for (const auto& [topic, share] : kTopics) search.Settle(topic, share);
  return search.answers();
}

}  // namespace tiletune::model
