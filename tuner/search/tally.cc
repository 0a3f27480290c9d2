#include "tuner/search/tally.h"

#include <algorithm>
#include <cctype>

namespace tiletune {
namespace {

bool HaveOneCause(const Failure& a, const Failure& b) {
  const auto letters = [](std::string text) {
    std::erase_if(text, [](unsigned char c) { return std::isalpha(c) == 0; });
    return text;
  };
  return a.fault == b.fault && letters(a.detail) == letters(b.detail);
}

}  // namespace

Tally TallyUp(std::span<const Trial> trials) {
  Tally tally{.trials = std::ssize(trials)};
  for (const Trial& trial : trials) {
    if (!trial.conditions.unit.empty()) ++tally.trials_by_unit[trial.conditions.unit];
    const auto* failure = std::get_if<Failure>(&trial.cost);
    if (failure == nullptr) continue;
    ++tally.failures[failure->fault];
    const auto known = std::ranges::find_if(
        tally.causes, [&](const Cause& cause) { return HaveOneCause(cause.failure, *failure); });
    ++(known != tally.causes.end() ? *known
                                   : tally.causes.emplace_back(Cause{0, trial.config, *failure}))
          .count;
  }
  std::ranges::stable_sort(tally.causes, std::greater(), &Cause::count);
  return tally;
}

}  // namespace tiletune
