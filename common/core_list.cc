#include "common/core_list.h"

#include <sched.h>

#include <set>

#include "common/text.h"

namespace tiletune {

std::optional<std::vector<int>> ParseCoreList(std::string_view text) {
  std::set<int> cores;
  for (const std::string& range : Split(text, ',')) {
    const std::vector<std::string> ends = Split(range, '-');
    const int64_t first = ParseInteger(ends.front()).value_or(-1);
    const int64_t last = ParseInteger(ends.back()).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last >= CPU_SETSIZE) return std::nullopt;
    for (int64_t core = first; core <= last; ++core) cores.insert(static_cast<int>(core));
  }
  return std::vector(cores.begin(), cores.end());
}

std::string SpellCoreList(std::span<const int> cores) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cores[first])
                                   : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return Join(ranges, ",");
}

}  // namespace tiletune
