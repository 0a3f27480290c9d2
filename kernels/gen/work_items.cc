#include "kernels/gen/work_items.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/arithmetic.h"

namespace tiletune {
namespace {

constexpr double kWakeThreadsCycles = 1500;
constexpr double kLongCallCycles = 4e6;

// When the last of these equal items ends, in units of one item on the fastest core.
double Rounds(int64_t items, const Target& target) {
  if (target.speeds.empty()) return static_cast<double>(CeilDiv(items, target.threads));
  std::vector<double> ends(target.speeds.size());
  for (int64_t item = 0; item < items; ++item) {
    const auto first_free = std::ranges::min_element(ends);
    *first_free += 100.0 / target.speeds[first_free - ends.begin()];
  }
  // The speeds are guesses, so a slow core may well begin an item just before the others finish.
  const double luckless = items > target.threads ? 50.0 / target.speeds.back() : 0;
  return std::max(std::ranges::max(ends), std::ranges::min(ends) + luckless);
}

}  // namespace

std::set<int64_t> ItemCounts(const Target& target) {
  const int64_t threads = target.threads;
  std::set<int64_t> counts = {threads, 4 * threads};
  if (!target.speeds.empty()) counts.insert({8 * threads, 16 * threads});
  for (int64_t fast = 1; fast < std::ssize(target.speeds); ++fast) {
    if (target.speeds[fast] < target.speeds[fast - 1]) counts.insert(fast);
  }
  return counts;
}

double CyclesOnThreads(double cycles, int64_t items, const Target& target) {
  const double rounds = Rounds(items, target);
  cycles *= rounds;
  if (items == 1) return cycles;
  // In a long call one core falls behind, and the others wait for a share of its last item.
  const double straggling = cycles > kLongCallCycles ? 0.2 / rounds : 0;
  return cycles * (1 + straggling) + kWakeThreadsCycles;
}

Constraint AtMostMaxParts(const std::function<int64_t(const Config&)>& count_items) {
  return {"parts", fmt::format("there may be {} work items", kMaxParts),
          [=](const Config& config) { return count_items(config) <= kMaxParts; }};
}

Address BindForSlot(Builder& b, std::vector<Temporary>& temporaries, int64_t slots,
                    const char* name, ir::Scalar element, int64_t count) {
  temporaries.push_back({name, slots * count * SizeOf(element)});
  return b.Bind(name, element) + (slots == 1 ? 0 : b.slot()) * count;
}

int64_t RoundUpToOddLines(int64_t count, ir::Scalar element) {
  const int64_t line = kLineBytes / SizeOf(element);
  return (CeilDiv(count, line) | 1) * line;
}

}  // namespace tiletune
