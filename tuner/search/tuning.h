// The one loop that owns a search's budget, its finals and its logging.
#pragma once

#include <set>

#include "tuner/search/allot.h"
#include "tuner/search/feeder.h"
#include "tuner/search/standings.h"
#include "tuner/search/tally.h"

namespace tiletune {

struct SearchResult {
  Ending ending = Ending::kNothingToDo;
  // Empty if nothing worked, and for a check.
  std::optional<Record> best;
  // Over all of the task's trials.
  Tally tally;
  int64_t new_trials = 0;
};

// A device error says nothing about the config, which is left out here, and so tried again.
std::vector<Trial> FinishedTrials(const Log& log, const Task& task);

// It measures the default first, and carries on from what the log holds. Each call may be given
// another evaluator for the task.
class Tuning {
 public:
  // The search must outlive this.
  Tuning(const Search& search, Log& log);

  // Until the search ends, or the slice is spent.
  void Advance(Evaluator& evaluator, Budget slice = {});

  // Empty once it has ended.
  std::optional<Prospect> prospect() const;

  // Of one call of the incumbent, or 0.
  double best_seconds() const { return best_seconds_.value_or(0); }

  // Holds the finals.
  SearchResult Finish(Evaluator& evaluator);

  // In place of both: times the log's winner, of which there must be one, beside the default.
  // Only if the winner fails do the others have finals.
  SearchResult Remeasure(Evaluator& evaluator);

 private:
  void TakeResult(Evaluator& evaluator);
  bool IsExcused(const Evaluation& evaluation);
  Trial Enter(const Evaluation& evaluation);
  void NoteGain(const Trial& trial);
  bool IsAtLimit(Evaluator& evaluator);
  std::optional<Reading> ReadLimits(Evaluator& evaluator, bool with_bandwidth);
  KnownLimits KnownLimitsOfDevice() const;
  std::optional<std::vector<Measurement>> Settle(const Evaluation& evaluation);
  bool TryFinals(Evaluator& evaluator);
  std::optional<Comparison> TimeFinalists(Evaluator& evaluator, std::vector<std::string> field);
  bool ResumeAfterUpset(std::span<const Measurement> race);
  std::optional<size_t> Admit(const std::string& config, std::vector<std::string>& field) const;
  Progress Standing() const;

  const Search& search_;
  Log& log_;
  const RunId run_;
  const std::optional<Record> logged_best_;
  Standings standings_;
  Feeder feeder_;
  std::set<std::string> excused_;
  std::optional<double> best_seconds_;
  std::optional<double> cost_at_last_gain_;
  int64_t trials_without_gain_ = 0;
  int upsets_ = 0;
  double highest_peak_;
  const bool is_new_device_;
  // Of the peak, since the last gain.
  int64_t readings_ = 0;
};

}  // namespace tiletune
