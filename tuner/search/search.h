// What is asked of a search, and what it says while it runs.
#pragma once

#include <functional>
#include <optional>

#include "kernels/space/space.h"
#include "tuner/log/log.h"

namespace tiletune {

// With neither limit, a search stops when gains stop.
struct Budget {
  // Trials in the log, those of earlier runs included.
  std::optional<int64_t> trials;
  std::optional<double> seconds;
};

struct Progress {
  int64_t trials = 0;
  int64_t failures = 0;
  std::optional<double> best_seconds;
  // An estimate, where the budget allows one.
  std::optional<double> seconds_left;
  bool in_finals = false;
};

struct Search {
  const Task& task;
  const Space& space;
  RunSettings settings;
  Budget budget;
  std::function<void(const Progress&)> report = [](const Progress& /*progress*/) {};
  // For a search with no budget. One that shares a time with others is stopped by its owner.
  bool stops_when_gains_do = true;
  // For the samples of the finals.
  double finals_seconds = 0.9;

  // With their checks and warm-ups, where calls are short.
  double WholeFinalsSeconds() const { return 1.3 * finals_seconds; }
};

enum class Ending : uint8_t {
  kBudgetSpent,
  kConverged,
  // The kernel runs at the device's peak, or nearly.
  kAtLimit,
  kSpaceExhausted,
  // The constraints rule out nearly all of a space that is too large to go through.
  kNoneFound,
  // So many failed in a row that the rest would too.
  kHopeless,
  // The log already held all that was asked for.
  kNothingToDo,
  // The log's winner was timed again, or no longer works.
  kRemeasured,
  kWinnerFailed,
};

}  // namespace tiletune
