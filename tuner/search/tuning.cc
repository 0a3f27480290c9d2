#include "tuner/search/tuning.h"

#include <algorithm>

#include "common/error.h"
#include "common/overloaded.h"
#include "tuner/search/finals.h"
#include "tuner/search/hints.h"

namespace tiletune {
namespace {

// A search has converged after this many trials in which the best gained less than 1%.
constexpr int64_t kPatience = 40;
constexpr double kGain = 0.99;
// A race that the incumbent loses by this much sets the search going again, so many times at most.
constexpr double kUpset = 0.97;
constexpr int kMaxUpsets = 2;
// So that it always ends.
constexpr int64_t kMaxOpenEndedTrials = 200;
// Shares of the highest peak: enough to stop at, and enough to be worth a probe.
constexpr double kAtLimit = 0.97;
constexpr double kNearLimit = 0.85;
// A leader is read beside the probe so many times, with that many trials between.
constexpr int64_t kReadings = 3;
constexpr int64_t kTrialsBetweenReadings = 8;
// Of a device's limits, for reports. One alone may fall in a throttled moment.
constexpr int64_t kEnoughSurveys = 5;
constexpr int kMaxChampions = 4;

// Another generator's has no trial here, and is only a hint.
std::optional<Record> OwnBest(const Log& log, const Task& task) {
  const std::optional<Record> best = log.Best(task);
  return best && best->task_id == task.Id() ? best : std::nullopt;
}

}  // namespace

std::vector<Trial> FinishedTrials(const Log& log, const Task& task) {
  std::vector<Trial> trials = log.Trials(task);
  const auto ended_in = [](Fault fault) {
    return [fault](const Trial& trial) {
      const auto* failure = std::get_if<Failure>(&trial.cost);
      return failure != nullptr && failure->fault == fault;
    };
  };
  std::erase_if(trials, ended_in(Fault::kDeviceError));
  // The fault may have been the user's Clang's, which they have since replaced.
  if (task.workload->is_custom() && std::ranges::all_of(trials, ended_in(Fault::kCompileError)))
    trials.clear();
  return trials;
}

Tuning::Tuning(const Search& search, Log& log)
    : search_(search),
      log_(log),
      run_(log.BeginRun(search.task, search.settings)),
      logged_best_(OwnBest(log, search.task)),
      standings_(FinishedTrials(log, search.task),
                 logged_best_ ? std::optional(logged_best_->config) : std::nullopt),
      feeder_(search,
              MakeStrategy(search.settings.strategy, search.space, search.settings.seed,
                           [&] { return FindHints(log, search.task, search.space); }),
              standings_.trials()),
      highest_peak_(KnownLimitsOfDevice().highest.flops),
      is_new_device_(highest_peak_ == 0) {
  if (logged_best_) best_seconds_ = logged_best_->time.seconds;
}

void Tuning::Advance(Evaluator& evaluator, Budget slice) {
  for (const Trial& trial : standings_.trials()) {
    if (standings_.Cost(trial.config) && !trial.program_hash.empty())
      evaluator.Remember(trial.config, trial.program_hash);
  }
  feeder_.Feed(evaluator, slice, [&] { TakeResult(evaluator); });
}

std::optional<Prospect> Tuning::prospect() const {
  if (feeder_.has_ended()) return std::nullopt;
  return Prospect{
      .seconds = best_seconds(),
      .least_seconds = highest_peak_ > 0 ? search_.task.workload->Flops() / highest_peak_ : 0,
      .seconds_per_trial = feeder_.SecondsFor(1),
      .trials_without_gain = trials_without_gain_};
}

// They begin again after a contender has failed and been struck off, and after an upset.
SearchResult Tuning::Finish(Evaluator& evaluator) {
  if (standings_.incumbent() && KnownLimitsOfDevice().surveys < kEnoughSurveys)
    ReadLimits(evaluator, /*with_bandwidth=*/true);
  while (standings_.incumbent() && !TryFinals(evaluator)) {
  }
  return {feeder_.ending(), log_.Best(search_.task), TallyUp(standings_.trials()),
          feeder_.new_trials()};
}

SearchResult Tuning::Remeasure(Evaluator& evaluator) {
  const std::string& winner = logged_best_.value().config;
  while (standings_.Cost(winner)) {
    std::optional<Comparison> timed = TimeFinalists(evaluator, {winner});
    if (!timed) continue;
    timed->is_final = logged_best_->is_final;
    log_.AppendRetiming(run_, *timed);
    return {Ending::kRemeasured, log_.Best(search_.task), TallyUp(standings_.trials())};
  }
  SearchResult result = Finish(evaluator);
  result.ending = Ending::kWinnerFailed;
  return result;
}

void Tuning::TakeResult(Evaluator& evaluator) {
  const Evaluation evaluation = evaluator.Next(standings_.incumbent());
  if (IsExcused(evaluation)) return;
  const Trial trial = Enter(evaluation);
  feeder_.Observe(trial);
  NoteGain(trial);
  Progress progress = Standing();
  // Whoever asks for a number of trials or a length of time gets it.
  if (!search_.budget.trials && !search_.budget.seconds) {
    if (!feeder_.has_ended() && IsAtLimit(evaluator)) feeder_.Stop(Ending::kAtLimit);
    if (search_.stops_when_gains_do) {
      progress.seconds_left = feeder_.SecondsFor(kPatience - trials_without_gain_);
      if (trials_without_gain_ >= kPatience) feeder_.Stop(Ending::kConverged);
      if (feeder_.new_trials() >= kMaxOpenEndedTrials) feeder_.Stop(Ending::kBudgetSpent);
    }
  }
  search_.report(progress);
}

// A stall or a fault of the device is no reason to strike off a config that has passed before.
// It gets one more try, and a device that fails again ends the search with the log as it was.
bool Tuning::IsExcused(const Evaluation& evaluation) {
  const auto* failed = std::get_if<FailedConfig>(&evaluation);
  if (failed == nullptr || !standings_.Contains(failed->config)) return false;
  if (!standings_.Cost(failed->config)) return true;  // Another device has already caught it.
  const auto& [fault, detail] = failed->failure;
  if (fault == Fault::kWrongResult || fault == Fault::kCrash) return false;
  if (excused_.insert(failed->config).second) return true;
  if (fault != Fault::kDeviceError) return false;
  throw JobError("the device keeps failing: {}; the same command carries on once it works again",
                 detail);
}

Trial Tuning::Enter(const Evaluation& evaluation) {
  std::optional<Comparison> comparison;
  Trial trial = std::visit(
      Overloaded{[&](const FailedConfig& failed) {
                   return standings_.EnterFailure(
                       {failed.config, failed.failure, failed.conditions});
                 },
                 [&](const Duplicate& duplicate) {
                   return standings_.EnterDuplicate(duplicate.config, duplicate.original);
                 },
                 [&](const std::vector<Measurement>& duel) {
                   Trial entered = standings_.Enter(duel);
                   comparison = {duel, standings_.incumbent() == entered.config ? 0U : 1U};
                   const Measurement& winner = duel[comparison->winner];
                   if (standings_.incumbent() == winner.config)
                     best_seconds_ = QuietSeconds(winner);
                   return entered;
                 }},
      evaluation);
  log_.Append(run_, trial, comparison);
  return trial;
}

void Tuning::NoteGain(const Trial& trial) {
  if (trial.duplicate_of.empty()) ++trials_without_gain_;
  const auto* cost = std::get_if<double>(&trial.cost);
  if (cost == nullptr || standings_.incumbent() != trial.config) return;
  if (cost_at_last_gain_ && *cost > kGain * *cost_at_last_gain_) return;
  cost_at_last_gain_ = *cost;
  trials_without_gain_ = 0;
  readings_ = 0;
}

// The probe runs in turns with the kernel, and counts only if it has never been faster. A kernel
// that beats it shows that it is no limit. On a device that is new to the log, only the last of a
// leader's readings counts, as the first may all fall in one throttled moment.
bool Tuning::IsAtLimit(Evaluator& evaluator) {
  if (!standings_.incumbent() || !best_seconds_ || readings_ == kReadings ||
      trials_without_gain_ < readings_ * kTrialsBetweenReadings)
    return false;
  if (search_.task.workload->is_custom()) return false;
  ++readings_;
  if (search_.task.workload->Flops() / *best_seconds_ < kNearLimit * highest_peak_) return false;
  const std::optional<Reading> reading = ReadLimits(evaluator, /*with_bandwidth=*/false);
  if (!reading || (is_new_device_ && readings_ < kReadings)) return false;
  return reading->kernel_flops >= kAtLimit * highest_peak_ &&
         reading->kernel_flops <= 1.01 * reading->limits.flops;
}

std::optional<Reading> Tuning::ReadLimits(Evaluator& evaluator, bool with_bandwidth) {
  const Probing probing = evaluator.ReadLimits(*standings_.incumbent(), with_bandwidth);
  if (const auto* failed = std::get_if<FailedConfig>(&probing)) Settle(*failed);
  const auto* reading = std::get_if<Reading>(&probing);
  if (reading == nullptr) return std::nullopt;
  log_.AppendLimits(run_, reading->limits);
  highest_peak_ = std::max(highest_peak_, reading->limits.flops);
  return *reading;
}

KnownLimits Tuning::KnownLimitsOfDevice() const {
  const Device& device = search_.task.device;
  return log_.LimitsOf(device.fingerprint, device.target.threads, device.target.isa.name,
                       search_.task.workload->dtype());
}

// The measurements, unless one of the configs has failed.
std::optional<std::vector<Measurement>> Tuning::Settle(const Evaluation& evaluation) {
  if (const auto* measured = std::get_if<std::vector<Measurement>>(&evaluation)) return *measured;
  if (!IsExcused(evaluation)) Enter(evaluation);
  return std::nullopt;
}

bool Tuning::TryFinals(Evaluator& evaluator) {
  Progress progress = Standing();
  progress.in_finals = true;
  search_.report(progress);

  std::vector<std::string> field = Contenders(standings_, best_seconds());
  if (logged_best_) Admit(logged_best_->config, field);
  for (const std::string& champion : log_.Champions(search_.task, kMaxChampions))
    Admit(champion, field);
  if (field.size() > 2) {
    const auto race = Settle(evaluator.Race(field, search_.finals_seconds / 3));
    if (!race) return false;
    field = Finalists(*race);
    if (ResumeAfterUpset(*race)) {
      Advance(evaluator);
      return false;
    }
  }
  std::optional<Comparison> finals = TimeFinalists(evaluator, field);
  if (!finals) return false;
  finals->winner = JudgeFinals(finals->measurements, finals->baseline);
  const Ending ending = feeder_.ending();
  log_.AppendFinals(run_, *finals, std::ssize(standings_.trials()),
                    ending == Ending::kConverged || ending == Ending::kAtLimit ||
                        ending == Ending::kSpaceExhausted || ending == Ending::kNoneFound);
  return true;
}

// With the default among them. Empty if one has failed.
std::optional<Comparison> Tuning::TimeFinalists(Evaluator& evaluator,
                                                std::vector<std::string> field) {
  // A lone finalist needs only a time.
  const double seconds = search_.finals_seconds * (field.size() == 1 ? 1 : 2) / 3;
  const std::optional<size_t> baseline =
      Admit(Spell(search_.space.At(search_.space.seeds.front())), field);
  const bool has_no_deadline = !search_.budget.seconds && search_.stops_when_gains_do;
  const auto finals = Settle(evaluator.Finals(field, seconds, has_no_deadline));
  if (!finals) return std::nullopt;
  return Comparison{.measurements = *finals, .is_final = true, .baseline = baseline};
}

// A search that had converged round the wrong config goes on from the right one.
bool Tuning::ResumeAfterUpset(std::span<const Measurement> race) {
  const Measurement& winner = *std::ranges::min_element(race, {}, QuietSeconds);
  const double ratio = QuietSeconds(winner) / QuietSeconds(race.front());
  if (feeder_.ending() != Ending::kConverged || ratio > kUpset || ++upsets_ > kMaxUpsets)
    return false;
  const Trial promoted = standings_.Promote(winner.config, ratio);
  log_.Append(run_, promoted, std::nullopt);
  feeder_.Resume(promoted);
  cost_at_last_gain_ = standings_.Cost(winner.config);
  trials_without_gain_ = kPatience / 2;
  return true;
}

// Returns its place in the field, unless it has failed.
std::optional<size_t> Tuning::Admit(const std::string& config,
                                    std::vector<std::string>& field) const {
  if (!standings_.Cost(config)) return std::nullopt;
  const std::string measured = standings_.OriginalOf(config);
  if (std::ranges::count(field, measured) == 0) field.push_back(measured);
  return std::ranges::find(field, measured) - field.begin();
}

Progress Tuning::Standing() const {
  Progress progress = feeder_.progress();
  progress.best_seconds = best_seconds_;
  return progress;
}

}  // namespace tiletune
