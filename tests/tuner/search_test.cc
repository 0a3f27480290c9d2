#include <deque>
#include <set>

#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"
#include "tuner/search/standings.h"
#include "tuner/search/strategy.h"
#include "tuner/search/tune.h"
#include "tuner/search/tuning.h"

namespace tiletune {
namespace {

const Task kSearchTask{ParseOne("dense:m=8,n=8,k=8"),
                       {.fingerprint = "f", .target = {.isa = FindIsa("neon")}}};
const std::string kLowest = "x=5,y=2";

// Eight by eight, with its default in a corner.
Space Grid() {
  Knob x{"x"};
  for (int64_t i = 1; i <= 8; ++i) x.values.emplace_back(Factors{i});
  Knob y = x;
  y.name = "y";
  return {.knobs = {x, y}, .seeds = {{0, 7}}};
}

// A device whose times form a bowl, and which answers the newest candidate first.
class Simulation : public Evaluator {
 public:
  size_t Room() const override { return 3 - in_flight_.size(); }
  size_t InFlight() const override { return in_flight_.size(); }
  void Submit(const std::string& config) override {
    in_flight_.push_back(submitted.emplace_back(config));
  }

  Evaluation Next(const std::optional<std::string>& incumbent) override {
    std::vector<std::string> pair = {in_flight_.back()};
    in_flight_.pop_back();
    if (incumbent) pair.push_back(*incumbent);
    return Time(pair, 12);
  }

  Evaluation Race(std::span<const std::string> configs, double /*seconds*/) override {
    racers.assign(configs.begin(), configs.end());
    return Time(configs, 21);
  }

  Probing ReadLimits(const std::string& config, bool /*with_bandwidth*/) override {
    return read_peak(config);
  }

  Evaluation Finals(std::span<const std::string> configs, double /*seconds*/,
                    bool /*may_overrun*/) override {
    finalists.assign(configs.begin(), configs.end());
    if (std::ranges::count(configs, fails_finals) > 0)
      return FailedConfig{fails_finals, {Fault::kCrash, "late"}};
    if (device_errors-- > 0) return FailedConfig{configs[0], {Fault::kDeviceError, "too hot"}};
    return Time(configs, 21);
  }

  // Multiplies each sample, given its config and the number of samples so far.
  std::function<double(const std::string&, int)> disturbance = [](const auto& /*config*/,
                                                                  int /*count*/) { return 1; };
  std::function<Probing(const std::string&)> read_peak = [](const auto& /*config*/) {
    return NoProbe();
  };
  std::string fails_finals;
  int device_errors = 0;
  std::vector<std::string> submitted;
  std::vector<std::string> racers;
  std::vector<std::string> finalists;

 private:
  std::vector<Measurement> Time(std::span<const std::string> configs, int rounds) {
    std::vector<Measurement> measurements;
    for (const std::string& config : configs) measurements.push_back({config});
    for (int round = 0; round < rounds; ++round) {
      for (Measurement& m : measurements) {
        const int distance =
            std::abs(m.config[2] - kLowest[2]) + std::abs(m.config[6] - kLowest[6]);
        m.samples.push_back((1 + 0.05 * distance) * disturbance(m.config, samples_++));
      }
    }
    return measurements;
  }

  std::deque<std::string> in_flight_;
  int samples_ = 0;
};

SearchResult Simulate(Simulation& device, const std::string& strategy, Budget budget) {
  Log log = Log::ForWriting("tiletune.db");
  return Tune({kSearchTask, Grid(), {.strategy = strategy}, budget}, device, log);
}

std::string Winner(const SearchResult& result) { return result.best.value_or(Record()).config; }

TEST_CASE("every strategy starts with the default, repeats nothing, and ends with the space") {
  const Sandbox sandbox;
  Simulation device;
  const SearchResult result =
      Simulate(device, GENERATE(from_range(StrategyNames())), {.trials = 100});
  CHECK(device.submitted.front() == "x=1,y=8");
  CHECK(device.submitted.size() == 64);
  CHECK(std::set(device.submitted.begin(), device.submitted.end()).size() == 64);
  CHECK(result.ending == Ending::kSpaceExhausted);
  CHECK(Winner(result) == kLowest);
  CHECK(std::ranges::count(device.finalists, "x=1,y=8") == 1);
  CHECK(result.best.value_or(Record()).default_seconds == Approx(1.5));
}

TEST_CASE("descent finds the bottom of a bowl in half of the trials that a sweep needs") {
  const Sandbox sandbox;
  Simulation device;
  CHECK(Winner(Simulate(device, "descent", {.trials = 32})) == kLowest);
}

TEST_CASE(
    "with no budget a search ends when gains stop, and only its own strategy passes over it") {
  const Sandbox sandbox;
  Simulation device;
  device.disturbance = [](const std::string& config, int /*count*/) {
    return config == "x=1,y=2" ? 0.5 : 1;
  };
  const SearchResult result = Simulate(device, "grid", {});
  CHECK(result.ending == Ending::kConverged);
  CHECK(result.tally.trials > 40);
  CHECK(result.tally.trials < 64);
  const Log log = Log::ForReading("tiletune.db");
  CHECK(FindFinished({kSearchTask, Grid(), {.strategy = "grid"}}, log));
  CHECK_FALSE(FindFinished({kSearchTask, Grid(), {.strategy = "descent"}}, log));
}

TEST_CASE("a search in pieces tries what it would have in one") {
  const Sandbox sandbox;
  const std::string strategy = GENERATE("grid", "random");
  Simulation pieces;
  for (const int trials : {1, 7, 7, 20})
    CHECK(Simulate(pieces, strategy, {.trials = trials}).tally.trials == trials);
  std::filesystem::remove("tiletune.db");
  Simulation whole;
  Simulate(whole, strategy, {.trials = 20});
  CHECK(pieces.submitted == whole.submitted);
}

TEST_CASE("a device that slows by 1.8 at any point gives the same winner") {
  const Sandbox sandbox;
  const int turning_point = GENERATE(5, 301, 613, 777, 1550);
  Simulation device;
  device.disturbance = [&](const auto& /*config*/, int count) {
    return count < turning_point ? 1 : 1.8;
  };
  CHECK(Winner(Simulate(device, "grid", {.trials = 64})) == kLowest);
}

TEST_CASE(
    "a neighbour that slows half of the samples neither picks the winner nor keeps a search "
    "going") {
  const Sandbox sandbox;
  std::mt19937 random(GENERATE(1, 2, 3));
  Simulation device;
  device.disturbance = [&](const auto& /*config*/, int /*count*/) {
    return random() % 2 == 0 ? 1 : 1 + static_cast<double>(random() % 80) / 100;
  };
  CHECK(Winner(Simulate(device, "descent", {})) == kLowest);
}

TEST_CASE("a search that has converged round the wrong config goes on from the right one") {
  const Sandbox sandbox;
  Simulation device;
  device.disturbance = [&](const std::string& config, int /*count*/) {
    return config == "x=1,y=8" && device.racers.empty() ? 0.6 : 1;
  };
  const SearchResult result = Simulate(device, "descent", {});
  CHECK(result.tally.trials > 45);
  CHECK(Winner(result) == kLowest);
}

TEST_CASE("a search stops at the device's peak, but not at that of a throttled probe") {
  const Sandbox sandbox;
  const double best_flops = kSearchTask.workload->Flops();
  const auto search = [&](const std::string& log_name, double peak_share, double kernel_share) {
    Simulation device;
    device.read_peak = [&](const std::string& config) {
      return Reading{best_flops * kernel_share * (config == kLowest ? 1 : 0.9),
                     {best_flops * peak_share}};
    };
    Log log = Log::ForWriting(log_name);
    Task task = kSearchTask;
    // A new task each time, on the one device.
    task.cache = fmt::format("{} {}", peak_share, kernel_share);
    return Tune({task, Grid(), {.strategy = "descent"}}, device, log);
  };
  const SearchResult at_limit = search("a.db", 1.02, 1);
  CHECK(at_limit.ending == Ending::kAtLimit);
  CHECK(Winner(at_limit) == kLowest);
  // Only the probe is throttled.
  CHECK(search("b.db", 0.7, 1).ending != Ending::kAtLimit);
  // Both are, but the device has been seen to do better.
  CHECK(search("c.db", 1.1, 1).ending != Ending::kAtLimit);
  CHECK(search("c.db", 1.0, 1).ending != Ending::kAtLimit);
}

TEST_CASE("a throttled start does not end the first search on a device") {
  const Sandbox sandbox;
  Simulation device;
  device.read_peak = [&](const std::string& /*config*/) {
    const double flops = kSearchTask.workload->Flops();
    return Reading{flops / 2, {device.submitted.size() < 12 ? flops / 2 : flops}};
  };
  CHECK(Winner(Simulate(device, "descent", {})) == kLowest);
}

TEST_CASE("a leader that goes wrong beside the probe is struck off") {
  const Sandbox sandbox;
  Simulation device;
  device.read_peak = [](const std::string& config) {
    return config == kLowest ? Probing(FailedConfig{config, {Fault::kWrongResult, "a race"}})
                             : NoProbe();
  };
  CHECK(Winner(Simulate(device, "descent", {})) != kLowest);
  CHECK(Sql("SELECT config AS x FROM trials WHERE outcome = 'wrong_result'") == Words{kLowest});
}

TEST_CASE("the finals overrule a lucky duel") {
  const Sandbox sandbox;
  Simulation device;
  device.disturbance = [&](const std::string& config, int /*count*/) {
    return config == "x=8,y=8" && device.racers.empty() ? 0.5 : 1;
  };
  const SearchResult result = Simulate(device, "grid", {.trials = 64});
  CHECK(device.racers.front() == "x=8,y=8");
  CHECK(Winner(result) == kLowest);
  CHECK(result.best.value_or(Record()).time.seconds == 1);
}

TEST_CASE(
    "a finalist that fails the stricter checks loses its time, and the finals are held again") {
  const Sandbox sandbox;
  Simulation device;
  device.fails_finals = kLowest;
  const SearchResult result = Simulate(device, "grid", {.trials = 64});
  CHECK(result.best.value_or(Record()).time.seconds == Approx(1.05));
  CHECK(Sql("SELECT config AS x FROM trials WHERE seconds IS NULL") == Words{kLowest});
}

TEST_CASE("a device that fails in the finals costs no trial its result") {
  const Sandbox sandbox;
  Simulation device;
  device.device_errors = 100;
  CHECK_THROWS_WITH(Simulate(device, "grid", {.trials = 64}), Says("too hot"));
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});
  device.device_errors = 1;
  CHECK(Winner(Simulate(device, "grid", {.trials = 64})) == kLowest);
}

TEST_CASE("a win over a former incumbent takes the title only if it beats the present one too") {
  const auto duel = [](const std::string& config, double seconds, const std::string& rival,
                       double rivals) {
    return std::vector<Measurement>{{config, "", std::vector(12, seconds)},
                                    {rival, "", std::vector(12, rivals)}};
  };
  Standings standings({{"old", 10.0}}, "old");
  standings.Enter(duel("best", 5, "old", 10));
  // On a unit that is three times as fast.
  standings.Enter(duel("good", 2, "old", 3));
  CHECK(standings.incumbent() == "best");
  standings.EnterFailure({"old", Failure{Fault::kCrash}});
  standings.Enter(duel("better", 1, "old", 3));
  CHECK(standings.Leaders(9) == Words{"better", "best", "good"});
}

// Gives the real agent a bad program for each config that `is_bad` picks.
class Saboteur : public Compiler {
 public:
  Saboteur(Program bad, std::function<bool(int)> is_bad)
      : bad_(std::move(bad)), is_bad_(std::move(is_bad)) {}

  size_t Lookahead() const override { return 1; }
  void Submit(const Problem& problem, const std::string& config, Deliver deliver) override {
    if (config.find('=') == std::string::npos)
      return deliver(Failure{Fault::kCompileError, "there are no probes here"});
    if (std::exchange(has_hiccup, false)) return deliver(Failure{Fault::kCompileError, "a hiccup"});
    const int number = numbers_.try_emplace(config, numbers_.size()).first->second;
    deliver(is_bad_(number) ? bad_ : BuildProgram(problem, ParseConfig(config)));
  }

  bool has_hiccup = false;

 private:
  Program bad_;
  std::function<bool(int)> is_bad_;
  std::map<std::string, int> numbers_;
};

// One agent, or three.
std::vector<Member> Members(const Route& route) {
  std::vector<Member> members;
  for (int i = GENERATE(1, 3); i > 0; --i) members.push_back({route, Agent(route)});
  return members;
}

struct Sabotage {
  explicit Sabotage(std::function<bool(int)> is_bad)
      : compiler(
            rig.Handmade(workload,
                         [&](ir::Builder& b) { PlainMatmul(b, task.workload, {.k_begin = 32}); }),
            std::move(is_bad)) {}

  Search Of(int64_t trials) const {
    return {task, space, {.strategy = "random"}, {.trials = trials}};
  }

  const Sandbox sandbox;
  const std::string workload = "dense:m=4,n=4,k=33";
  Rig rig;
  const Task task = rig.TaskFor(workload);
  const Space space = SearchSpace(rig.ProblemFor(workload));
  Saboteur compiler;
  DevicePool pool{Members(rig.route), {.unit = {.device = rig.device}}};
  DeviceEvaluator evaluator{task, compiler, pool};
  Log log = Log::ForWriting("tiletune.db");
};

TEST_CASE("a wrong kernel never wins, and never gets a time") {
  Sabotage s([](int number) { return number % 2 == 0; });
  const SearchResult result = Tune(s.Of(10), s.evaluator, s.log);
  CHECK(result.tally.failures == std::map<Fault, int64_t>{{Fault::kWrongResult, 5}});
  CHECK(Sql("SELECT outcome AS x FROM trials WHERE config = (SELECT config FROM best_configs)") ==
        Words{"ok"});
  CHECK(Sql("SELECT count(seconds) AS x FROM trials") == Words{"5"});
}

TEST_CASE("a winner that once fails to compile is compiled again, and keeps its place") {
  Sabotage s([](int /*number*/) { return false; });
  const std::string winner = Winner(Tune(s.Of(3), s.evaluator, s.log));
  s.compiler.has_hiccup = true;
  DeviceEvaluator later(s.task, s.compiler, s.pool);
  const Search search = s.Of(3);
  CHECK(Winner(Tuning(search, s.log).Remeasure(later)) == winner);
  CHECK_FALSE(s.compiler.has_hiccup);
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});
}

TEST_CASE("a space in which everything fails is given up early, with the cause") {
  Sabotage s([](int /*number*/) { return true; });
  const SearchResult result = Tune(s.Of(1000), s.evaluator, s.log);
  CHECK(result.ending == Ending::kHopeless);
  CHECK(result.tally.trials < 20);
  CHECK_FALSE(result.best);
  REQUIRE(result.tally.causes.size() == 1);
  CHECK_THAT(result.tally.causes[0].failure.detail, Says("out[0,0] is"));
}

TEST_CASE("a check of the space finds its one wrong kernel") {
  Sabotage s([](int number) { return number == 6; });
  const SearchResult result = CheckSpace(s.Of(10), s.evaluator);
  CHECK(result.tally.trials == 10);
  CHECK(result.tally.failures == std::map<Fault, int64_t>{{Fault::kWrongResult, 1}});
}

}  // namespace
}  // namespace tiletune
