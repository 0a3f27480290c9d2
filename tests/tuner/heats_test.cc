#include "tuner/measure/heats.h"

#include "tests/support/catch.h"
#include "tuner/search/finals.h"

namespace tiletune {
namespace {

using Samples = std::vector<double>;

// Each heat has two samples of each finalist, at these times.
BenchResult Hold(const HeatRules& rules, const std::vector<Samples>& heats, uint32_t& held) {
  return HoldHeats(rules, [&](uint32_t heat) {
    held = heat;
    BenchResult result;
    for (const double seconds : heats.at(heat - 1))
      result.times.push_back({.seconds = Samples(2, seconds)});
    return result;
  });
}

TEST_CASE("a disturbed heat is held again, but not for ever") {
  uint32_t held = 0;
  const std::vector<Samples> heats = {{10, 11}, {15, 14}, {10.1, 11}, {19, 19}};
  const BenchResult patient = Hold({.wanted = 2, .spare = 2, .fastest_seconds = 10}, heats, held);
  CHECK(held == 3);
  CHECK(patient.times[0].seconds == Samples{10, 10, 10.1, 10.1});
  CHECK(Hold({.wanted = 2, .spare = 2, .fastest_seconds = 5}, heats, held).times[1].seconds ==
        Samples(4, 11));
  CHECK(held == 4);
  Hold({.wanted = 2, .fastest_seconds = 10}, heats, held);
  CHECK(held == 2);
}

TEST_CASE("one lucky place in memory does not win the finals") {
  uint32_t held = 0;
  const BenchResult result = Hold({.wanted = 3}, {{9.5, 10}, {10.5, 10}, {10.5, 10}}, held);
  std::vector<Measurement> finalists;
  for (const fb::SamplesT& samples : result.times)
    finalists.push_back({.samples = samples.seconds, .heats = result.heats});
  CHECK(JudgeFinals(finalists, std::nullopt) == 1);
}

}  // namespace
}  // namespace tiletune
