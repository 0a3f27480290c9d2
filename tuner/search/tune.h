// Whole searches.
#pragma once

#include <optional>

#include "tuner/measure/device_evaluator.h"
#include "tuner/search/tuning.h"

namespace tiletune {

// The result, if the log already holds all that the search asks for. This needs no references and
// no compiler, so it is worth asking first.
std::optional<SearchResult> FindFinished(const Search& search, const Log& log);

// Measures the default first, carries on from what the log holds, and ends with finals.
SearchResult Tune(const Search& search, Evaluator& evaluator, Log& log);

// Checks the whole space, or as much as the budget allows. Nothing is timed or logged.
SearchResult CheckSpace(const Search& search, DeviceEvaluator& evaluator);

}  // namespace tiletune
