#pragma once

#include <set>

#include "tuner/measure/evaluator.h"
#include "tuner/search/search.h"
#include "tuner/search/strategy.h"

namespace tiletune {

// Keeps an evaluator supplied, with the default first, until there is a reason to stop.
class Feeder {
 public:
  Feeder(const Search& search, std::unique_ptr<Strategy> strategy, std::span<const Trial> earlier);

  // Calls `take` whenever there is a result to wait for, until the search ends or this slice of it
  // is spent. Nothing is left in flight. The slice's trials are new ones.
  void Feed(Evaluator& evaluator, Budget slice, const std::function<void()>& take);
  void Observe(const Trial& trial);

  // The first reason stands.
  void Stop(Ending ending) { ending_ = ending_.value_or(ending); }

  // Takes in a better cost for a config that has been tried, and lets the search go on.
  void Resume(const Trial& trial);

  bool has_ended() const { return ending_.has_value(); }
  Ending ending() const { return ending_.value_or(Ending::kBudgetSpent); }
  int64_t new_trials() const { return done_; }
  Progress progress() const;

  // At the pace so far.
  double SecondsFor(int64_t trials) const;

 private:
  bool IsSpent(Budget budget, int64_t trials_before, double seconds_before, bool has_begun) const;
  std::optional<Point> Propose();
  void Learn(const Trial& trial);

  const Search& search_;
  const std::unique_ptr<Strategy> strategy_;
  const int64_t earlier_;
  // Spent in searching, and not in waiting for a turn or for a device to cool.
  double seconds_ = 0;
  std::set<std::string> tried_;
  int64_t done_ = 0;
  int64_t failures_ = 0;
  int64_t failures_in_a_row_ = 0;
  std::optional<Ending> ending_;
};

}  // namespace tiletune
