#include "tuner/search/tally.h"

#include <algorithm>
#include <cctype>

namespace tiletune {

std::string CauseKey(const Failure& failure) {
  std::string letters = failure.detail;
  std::erase_if(letters, [](unsigned char c) { return std::isalpha(c) == 0; });
  return std::string(Name(failure.fault)) + " " + letters;
}

Tally TallyUp(std::span<const Trial> trials) {
  Tally tally{.trials = std::ssize(trials)};
  std::map<std::string, size_t> places;
  for (const Trial& trial : trials) {
    if (!trial.conditions.unit.empty()) ++tally.trials_by_unit[trial.conditions.unit];
    const auto* failure = std::get_if<Failure>(&trial.cost);
    if (failure == nullptr) continue;
    ++tally.failures[failure->fault];
    const auto [place, is_new] = places.try_emplace(CauseKey(*failure), places.size());
    if (is_new) tally.causes.push_back({0, trial.config, *failure});
    ++tally.causes[place->second].count;
  }
  std::ranges::stable_sort(tally.causes, std::greater(), &Cause::count);
  return tally;
}

}  // namespace tiletune
