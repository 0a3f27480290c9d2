#include "tuner/search/tune.h"

#include <algorithm>
#include <set>

#include "common/error.h"
#include "tuner/search/feeder.h"
#include "tuner/search/standings.h"

namespace tiletune {
namespace {

// A search has converged after this many trials in which the best gained less than 1%.
constexpr int64_t kPatience = 40;
constexpr double kGain = 0.99;
// So that it always ends.
constexpr int64_t kMostOpenEndedTrials = 200;
constexpr size_t kFinalists = 5;

// A device error says nothing about the config, which is tried again.
std::vector<Trial> FinishedTrials(const Log& log, const Task& task) {
  std::vector<Trial> trials = log.Trials(task);
  std::erase_if(trials, [](const Trial& trial) {
    const auto* failure = std::get_if<Failure>(&trial.cost);
    return failure != nullptr && failure->fault == Fault::kDeviceError;
  });
  return trials;
}

class Tuning {
 public:
  Tuning(const Search& search, Evaluator& evaluator, Log& log)
      : search_(search),
        evaluator_(evaluator),
        log_(log),
        run_(log.BeginRun(search.task, search.settings)),
        standings_(FinishedTrials(log, search.task), LoggedBest()),
        feeder_(search, evaluator, standings_.trials()) {}

  SearchResult Run() {
    const bool is_open_ended = !search_.budget.trials && !search_.budget.seconds;
    while (feeder_.Feed()) {
      const Evaluation evaluation = evaluator_.Next(standings_.incumbent());
      if (IsExcused(evaluation)) continue;
      const Trial trial = Enter(evaluation);
      feeder_.Observe(trial);
      NoteGain(trial);
      Progress progress = Standing();
      if (is_open_ended) {
        progress.seconds_left = feeder_.SecondsFor(kPatience - trials_without_gain_);
        if (trials_without_gain_ >= kPatience) feeder_.Stop(Ending::kConverged);
        if (feeder_.new_trials() >= kMostOpenEndedTrials) feeder_.Stop(Ending::kBudgetSpent);
      }
      search_.report(progress);
    }
    HoldFinals();
    return {feeder_.ending(), log_.Best(search_.task), TallyUp(standings_.trials()),
            feeder_.new_trials()};
  }

 private:
  std::optional<std::string> LoggedBest() const {
    const std::optional<Record> best = log_.Best(search_.task);
    return best ? std::optional(best->config) : std::nullopt;
  }

  // A stall or a fault of the device is no reason to strike off a config that has passed before.
  // It gets one more try, and a device that fails again ends the search with the log as it was.
  bool IsExcused(const Evaluation& evaluation) {
    const auto* failed = std::get_if<FailedConfig>(&evaluation);
    if (failed == nullptr || !standings_.Contains(failed->config)) return false;
    if (!standings_.Cost(failed->config)) return true;  // Another device has already caught it.
    const auto& [fault, detail] = failed->failure;
    if (fault == Fault::kWrongResult || fault == Fault::kCrash) return false;
    if (excused_.insert(failed->config).second) return true;
    if (fault != Fault::kDeviceError) return false;
    throw JobError("the device keeps failing: {}; the same command carries on once it is well",
                   detail);
  }

  Trial Enter(const Evaluation& evaluation) {
    if (const auto* failed = std::get_if<FailedConfig>(&evaluation)) {
      Trial trial = standings_.EnterFailure({failed->config, failed->failure, failed->conditions});
      log_.Append(run_, trial, std::nullopt);
      return trial;
    }
    const auto& duel = std::get<std::vector<Measurement>>(evaluation);
    Trial trial = standings_.Enter(duel);
    const size_t winner = standings_.incumbent() == trial.config ? 0 : 1;
    if (standings_.incumbent() == duel[winner].config)
      best_seconds_ = Summarize(duel[winner].samples).seconds;
    log_.Append(run_, trial, Comparison{duel, winner});
    return trial;
  }

  void NoteGain(const Trial& trial) {
    ++trials_without_gain_;
    const auto* cost = std::get_if<double>(&trial.cost);
    if (cost == nullptr || standings_.incumbent() != trial.config) return;
    if (cost_at_last_gain_ && *cost > kGain * *cost_at_last_gain_) return;
    cost_at_last_gain_ = *cost;
    trials_without_gain_ = 0;
  }

  Progress Standing() const {
    Progress progress = feeder_.progress();
    progress.best_seconds = best_seconds_;
    return progress;
  }

  // A finalist that fails the stricter checks is struck off, and the finals are held again.
  void HoldFinals() {
    while (standings_.incumbent()) {
      Progress progress = Standing();
      progress.in_finals = true;
      search_.report(progress);

      std::vector<std::string> finalists = standings_.Leaders(kFinalists);
      const auto admit = [&](const std::optional<std::string>& config) -> std::optional<size_t> {
        if (!config || !standings_.Cost(*config)) return std::nullopt;
        if (std::ranges::count(finalists, *config) == 0) finalists.push_back(*config);
        return std::ranges::find(finalists, *config) - finalists.begin();
      };
      admit(LoggedBest());
      const std::optional<size_t> baseline =
          admit(Spell(search_.space.At(search_.space.landmarks.front())));

      const Evaluation evaluation = evaluator_.Finals(finalists);
      const auto* measured = std::get_if<std::vector<Measurement>>(&evaluation);
      if (measured == nullptr) {
        if (!IsExcused(evaluation)) Enter(evaluation);
        continue;
      }
      const Ending ending = feeder_.ending();
      log_.AppendFinals(run_, {*measured, JudgeFinals(*measured, baseline), true, baseline},
                        ending == Ending::kConverged || ending == Ending::kSpaceExhausted);
      return;
    }
  }

  const Search& search_;
  Evaluator& evaluator_;
  Log& log_;
  const RunId run_;
  Standings standings_;
  Feeder feeder_;
  std::set<std::string> excused_;
  std::optional<double> best_seconds_;
  std::optional<double> cost_at_last_gain_;
  int64_t trials_without_gain_ = 0;
};

}  // namespace

std::optional<SearchResult> FindFinished(const Search& search, const Log& log) {
  const std::vector<Trial> trials = FinishedTrials(log, search.task);
  const Budget& budget = search.budget;
  const bool is_finished = budget.trials
                               ? std::ssize(trials) >= *budget.trials
                               : !budget.seconds && log.HasConverged(search.task, search.settings);
  if (!is_finished || !log.IsSettled(search.task, search.settings)) return std::nullopt;
  return SearchResult{.best = log.Best(search.task), .tally = TallyUp(trials)};
}

SearchResult Tune(const Search& search, Evaluator& evaluator, Log& log) {
  return Tuning(search, evaluator, log).Run();
}

SearchResult CheckSpace(const Search& search, DeviceEvaluator& evaluator) {
  Feeder feeder(search, evaluator, {});
  std::vector<Trial> trials;
  while (feeder.Feed()) {
    const auto [config, failure] = evaluator.NextUntimed();
    // All that pass are equal, so a descent spreads outwards from the default.
    trials.push_back({config, failure ? OrFailure<double>(*failure) : 1.0});
    feeder.Observe(trials.back());
    search.report(feeder.progress());
  }
  return {.ending = feeder.ending(), .tally = TallyUp(trials), .new_trials = feeder.new_trials()};
}

}  // namespace tiletune
