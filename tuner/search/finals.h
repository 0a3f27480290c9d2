// Who goes to the finals, and who wins them. A duel is too brief to rank close kernels, so the
// leaders first race briefly, and the time that is left goes to those that stay close.
#pragma once

#include <span>

#include "tuner/search/standings.h"

namespace tiletune {

// Those that may yet be the best, the incumbent first. There must be one.
std::vector<std::string> Contenders(const Standings& standings, double call_seconds);

// Those of a race that are too close to its winner to call, the winner first.
std::vector<std::string> Finalists(std::span<const Measurement> race);

// The fastest finalist, but never one whose median is above the baseline's.
size_t JudgeFinals(std::span<const Measurement> finalists, std::optional<size_t> baseline);

}  // namespace tiletune
