#include <set>

#include "tests/support/catch.h"
#include "tests/support/replay.h"
#include "tests/support/rig.h"
#include "tuner/search/hints.h"

namespace tiletune {
namespace {

constexpr int kSeeds = 5;

TEST_CASE("on recorded timings, auto needs fewer trials than random, and ends no worse") {
  // These were recorded after the strategy's constants had been chosen on the others.
  const std::set<std::string> held_out = {"dense_33x20x50", "dense_9x70x37", "packed_30x44x52"};
  const bool of_held_out = GENERATE(true, false);
  int64_t all_guided = 0;
  int64_t all_random = 0;
  for (const Recording& recording : Recording::All()) {
    if (held_out.contains(recording.name) != of_held_out) continue;
    double guided_cost = 0;
    double random_cost = 0;
    for (int seed = 0; seed < kSeeds; ++seed) {
      Replay guided(recording, seed);
      Replay random(recording, seed);
      guided_cost += WinningCost(recording, guided, "auto", seed, {.trials = 60});
      random_cost += WinningCost(recording, random, "random", seed, {.trials = 60});
      all_guided += guided.trials_to_near_best();
      all_random += random.trials_to_near_best();
    }
    CAPTURE(recording.name);
    CHECK(guided_cost <= 1.005 * random_cost);
  }
  CHECK(all_guided > 0);
  CHECK(all_guided < all_random);
}

TEST_CASE("on recorded timings, a device that slows by 1.8 halfway gives as good a winner") {
  for (const Recording& recording : Recording::All()) {
    Replay steady(recording, 1);
    Replay overheating(recording, 1);
    overheating.overheats_at = 20;
    CAPTURE(recording.name);
    CHECK(WinningCost(recording, overheating, "auto", 1, {.trials = 40}) ==
          WinningCost(recording, steady, "auto", 1, {.trials = 40}));
  }
}

TEST_CASE("a space of a trillion configs is searched without being listed") {
  Space space;
  for (int knob = 0; knob < 12; ++knob) {
    space.knobs.push_back({fmt::format("k{}", knob)});
    for (int64_t i = 1; i <= 10; ++i) space.knobs.back().values.emplace_back(Factors{i});
  }
  space.seeds = {Point(12, 5)};
  const auto strategy = MakeStrategy("auto", space, 1, [] { return std::vector<Point>(); });
  std::set<Point> tried;
  double least = HUGE_VAL;
  for (int trial = 0; trial < 100; ++trial) {
    const Point point =
        strategy->Propose([&](const Point& p) { return !tried.contains(p); }).value();
    const auto cost = static_cast<double>(1 + point[0] + point[7]);
    tried.insert(point);
    strategy->Observe(point, cost);
    least = std::min(least, cost);
  }
  CHECK(least == 1);
}

TEST_CASE("with no cost model, a narrow valley among a trillion configs is found") {
  Space space{.has_cost_model = false};
  for (int knob = 0; knob < 6; ++knob) {
    space.knobs.push_back({fmt::format("k{}", knob)});
    for (int64_t i = 1; i <= 100; ++i) space.knobs.back().values.emplace_back(Factors{i});
  }
  space.seeds = {Point(6, 0)};
  const auto strategy =
      MakeStrategy("auto", space, GENERATE(1, 2, 3), [] { return std::vector<Point>(); });
  std::set<Point> tried;
  const auto is_fresh = [&](const Point& p) { return p[1] <= p[2] && !tried.contains(p); };
  // One config in 2,000 is within 10% of the best, and some crash.
  for (double cost = HUGE_VAL; cost > 1.1;) {
    REQUIRE(tried.size() < 100);
    const Point point = strategy->Propose(is_fresh).value();
    REQUIRE(is_fresh(point));
    tried.insert(point);
    const auto miss = [&](int knob, double best) {
      return std::abs(std::log(static_cast<double>(point[knob] + 1) / best));
    };
    cost = point[3] > 90 ? HUGE_VAL : 1 + miss(0, 10) + miss(4, 25);
    cost == HUGE_VAL ? strategy->ObserveFailure(point) : strategy->Observe(point, cost);
  }
}

TEST_CASE("bayes proposes every config once, whether they fail or take the same time") {
  const Space space{
      .knobs = {{"a", {}, {"x", "y", "z"}}, {"b", {}, {Factors{1}, Factors{2}, Factors{3}}}},
      .seeds = {{0, 0}}};
  const bool fails = GENERATE(false, true);
  const auto strategy = MakeStrategy("bayes", space, 1, [] { return std::vector<Point>(); });
  std::set<Point> tried;
  while (const auto point = strategy->Propose([&](const Point& p) { return !tried.contains(p); })) {
    REQUIRE(tried.insert(*point).second);
    fails ? strategy->ObserveFailure(*point) : strategy->Observe(*point, 1);
  }
  CHECK(tried.size() == 9);
}

TEST_CASE("a search gives up on a vast space with nothing left, without going through it") {
  Knob knob{.name = "a"};
  for (int64_t value = 1; value <= 300; ++value) knob.values.emplace_back(Factors{value});
  const Space space{.knobs = {knob, knob, knob}, .seeds = {{0, 0, 0}}};
  const auto strategy =
      MakeStrategy(GENERATE("bayes", "random"), space, 1, [] { return std::vector<Point>(); });
  strategy->Observe({0, 0, 0}, 1);
  int64_t asked = 0;
  CHECK_FALSE(strategy->Propose([&](const Point& /*point*/) { return ++asked == 0; }));
  CHECK(asked < 100'000);
}

TEST_CASE("the best configs of near shapes and like devices are tried first, and others not") {
  Log log = Log::InMemory();
  const auto task = [](const std::string& workload, const std::string& fingerprint,
                       const std::string& isa = "avx2") {
    return Task{ParseOne("packed_dense:" + workload),
                {.fingerprint = fingerprint, .target = {.isa = FindIsa(isa)}}};
  };
  const auto remember = [&](const Task& other, const std::string& tiles) {
    const RunId run = log.BeginRun(other, {});
    const std::string config = tiles + ",tile_k=32x8,group=1,prefetch=none";
    log.Append(run, {config, 1.0}, Comparison{{{config, "", {1.0}}}});
  };
  remember(task("m=64,n=256,k=256", "like"), "tile_m=1x1,tile_n=1x40");
  remember(task("m=80,n=256,k=256", "ours"), "tile_m=1x2,tile_n=1x8");
  remember(task("m=64,n=256,k=256", "ours", "sse4"), "tile_m=1x3,tile_n=1x8");
  remember(task("m=9000,n=8,k=256", "ours"), "tile_m=1x4,tile_n=1x8");

  const Task ours = task("m=64,n=256,k=256", "ours");
  const Space space = SearchSpace(ours.ToProblem());
  const std::vector<Point> hints = FindHints(log, ours, space);
  REQUIRE(hints.size() == 2);
  CHECK_THAT(Spell(space.At(hints[0])), Says("tile_m=1x2,tile_n=1x8,tile_k=32x8"));
  CHECK_THAT(Spell(space.At(hints[1])), Says("tile_m=1x1,tile_n=1x40"));
  CHECK(MakeStrategy("auto", space, 0, [&] { return hints; })->Propose([](const Point& /*p*/) {
    return true;
  }) == hints[0]);
  CHECK(log.Trials(ours).empty());
}

TEST_CASE("shared time goes where the most run time can be saved") {
  const Prospect usual{.seconds = 1e-3, .least_seconds = 0.5e-3, .seconds_per_trial = 0.05};
  const auto promise_if = [&](auto change) {
    Prospect other = usual;
    change(other);
    return Promise(other, 1);
  };
  CHECK(Promise(usual, 12) == Approx(12 * Promise(usual, 1)));
  CHECK(promise_if([](Prospect& p) { p.seconds = 2e-3; }) > Promise(usual, 1));
  CHECK(promise_if([](Prospect& p) { p.least_seconds = 0.95e-3; }) < Promise(usual, 1));
  CHECK(promise_if([](Prospect& p) { p.seconds_per_trial = 1; }) < Promise(usual, 1));
  CHECK(promise_if([](Prospect& p) { p.trials_without_gain = 30; }) < Promise(usual, 1));
}

}  // namespace
}  // namespace tiletune
