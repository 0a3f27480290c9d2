#pragma once

#include <set>

#include "common/clock.h"
#include "tuner/measure/evaluator.h"
#include "tuner/search/search.h"
#include "tuner/search/strategy.h"

namespace tiletune {

// Keeps an evaluator supplied, with the default first, until there is a reason to stop.
class Feeder {
 public:
  Feeder(const Search& search, Evaluator& evaluator, std::span<const Trial> earlier);

  // False once nothing is left to wait for.
  bool Feed();
  void Observe(const Trial& trial);

  // The first reason stands.
  void Stop(Ending ending) { ending_ = ending_.value_or(ending); }

  Ending ending() const { return ending_.value_or(Ending::kBudgetSpent); }
  int64_t new_trials() const { return done_; }
  Progress progress() const;

  // At the pace so far.
  double SecondsFor(int64_t trials) const;

 private:
  double Seconds() const;
  bool IsSpent() const;
  std::optional<Point> Propose();
  void Learn(const Trial& trial);

  const Search& search_;
  Evaluator& evaluator_;
  const std::unique_ptr<Strategy> strategy_;
  const int64_t earlier_;
  const Stopwatch clock_;
  std::set<std::string> tried_;
  int64_t done_ = 0;
  int64_t failures_ = 0;
  int64_t failures_in_a_row_ = 0;
  std::optional<Ending> ending_;
};

}  // namespace tiletune
