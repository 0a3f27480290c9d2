// The one loop that owns the budget, the finals and the log.
#pragma once

#include <optional>

#include "tuner/measure/device_evaluator.h"
#include "tuner/search/search.h"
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

// The result, if the log already holds all that the search asks for. This needs no references and
// no compiler, so it is worth asking first.
std::optional<SearchResult> FindFinished(const Search& search, const Log& log);

// Measures the default first, carries on from what the log holds, and ends with finals.
SearchResult Tune(const Search& search, Evaluator& evaluator, Log& log);

// Checks the whole space, or as much as the budget allows. Nothing is timed or logged.
SearchResult CheckSpace(const Search& search, DeviceEvaluator& evaluator);

}  // namespace tiletune
