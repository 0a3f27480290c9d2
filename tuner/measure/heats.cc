#include "tuner/measure/heats.h"

#include <algorithm>
#include <cmath>

namespace tiletune {
namespace {

constexpr double kQuietMargin = 1.05;
constexpr size_t kRoundsToSpare = 18;

// A sample becomes the fastest of three, so that it takes lasting interference, and not a passing
// burst, to move the median.
void KeepBestOfThree(BenchResult& heat) {
  for (fb::SamplesT& samples : heat.times) {
    const std::vector<double> all = std::exchange(samples.seconds, {});
    for (size_t i = 0; i + 2 < all.size(); i += 3)
      samples.seconds.push_back(std::min({all[i], all[i + 1], all[i + 2]}));
  }
}

size_t Rounds(const BenchResult& heat) { return heat.times.front().seconds.size(); }

double Median(const fb::SamplesT& samples) { return Summarize(samples.seconds).seconds; }

double LeadingSeconds(const BenchResult& heat) {
  return Median(std::ranges::min(heat.times, {}, Median));
}

// Of all the finalists, so that no one's luck picks the heats.
double Slowness(const BenchResult& heat) {
  double sum = 0;
  for (const fb::SamplesT& samples : heat.times) sum += std::log(Median(samples));
  return sum;
}

BenchResult Combine(std::span<const BenchResult> heats) {
  const auto rounds = static_cast<ptrdiff_t>(Rounds(std::ranges::min(heats, {}, Rounds)));
  BenchResult whole = heats.front();
  whole.heats = static_cast<int>(heats.size());
  for (size_t i = 0; i < whole.times.size(); ++i) {
    std::vector<double>& all = whole.times[i].seconds;
    all.clear();
    for (const BenchResult& heat : heats)
      all.insert(all.end(), heat.times[i].seconds.begin(), heat.times[i].seconds.begin() + rounds);
  }
  return whole;
}

}  // namespace

BenchResult HoldHeats(const HeatRules& rules, const std::function<BenchResult(uint32_t)>& hold) {
  std::vector<BenchResult> heats;
  for (int quiet = 0; quiet < rules.wanted && std::ssize(heats) < rules.wanted + rules.spare;) {
    BenchResult& heat = heats.emplace_back(hold(heats.size() + 1));
    if (heat.failure) return heat;
    if (Rounds(heat) * rules.wanted >= kRoundsToSpare && Rounds(heat) >= 3) KeepBestOfThree(heat);
    if (LeadingSeconds(heat) <= kQuietMargin * rules.fastest_seconds.value_or(HUGE_VAL)) ++quiet;
  }
  std::ranges::stable_sort(heats, {}, Slowness);
  return Combine(std::span(heats).first(rules.wanted));
}

}  // namespace tiletune
