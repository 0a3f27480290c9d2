#include "agent/worker/sampling.h"

#include "tests/support/catch.h"

namespace tiletune {
namespace {

// Contenders that only say how long they took.
struct Fakes {
  Contender Taking(double seconds, char name) {
    return {[=, this](int64_t calls) {
      order += name;
      max_calls = std::max(max_calls, calls);
      return seconds;
    }};
  }

  std::string order;
  int64_t max_calls = 0;
};

TEST_CASE("programs are warmed up and then take turns, with each going first in its turn") {
  Fakes fakes;
  const auto samples =
      SampleInTurns(std::vector{fakes.Taking(1, 'a'), fakes.Taking(2, 'b')}, {.rounds = 3});
  CHECK(fakes.order ==
        "ab"
        "ab"
        "ba"
        "ab");
  CHECK(samples == std::vector<std::vector<double>>{{1, 1, 1}, {2, 2, 2}});
}

TEST_CASE("a short call is repeated to fill its sample") {
  Fakes fakes;
  SampleInTurns(std::vector{fakes.Taking(1e-6, 'a')}, {.rounds = 1, .sample_seconds = 1e-3});
  CHECK(fakes.max_calls == 1000);
}

TEST_CASE("a program is sampled warm, though the cache takes several calls to let it back in") {
  char last = 0;
  int streak = 0;
  const auto warming = [&](char name, double warm_seconds) {
    return Contender{[&, name, warm_seconds](int64_t /*calls*/) {
      streak = std::exchange(last, name) == name ? streak + 1 : 0;
      return warm_seconds * (1 + 0.25 * std::max(0, 5 - streak));
    }};
  };
  const auto samples =
      SampleInTurns(std::vector{warming('a', 1e-3), warming('b', 2e-3)}, {.rounds = 3});
  CHECK(samples == std::vector<std::vector<double>>{{1e-3, 1e-3, 1e-3}, {2e-3, 2e-3, 2e-3}});
}

TEST_CASE(
    "a sample that lost its core is taken again, but not for ever, nor one that is just slow") {
  const auto samples_of = [](std::vector<double> times, bool loses_core) {
    double lost = 0;
    size_t next = 0;
    const auto run = [&](int64_t /*calls*/) {
      lost += loses_core ? times.at(next) - 1 : 0;
      return times.at(next++);
    };
    return SampleInTurns(std::vector{Contender{run}}, {.rounds = 2}, [&] { return lost; })[0];
  };
  CHECK(samples_of({1, 3, 2, 1, 1}, true) == std::vector<double>{1, 1});
  CHECK(samples_of({1, 3, 3, 2, 1}, true) == std::vector<double>{2, 1});
  CHECK(samples_of({1, 3, 2}, false) == std::vector<double>{3, 2});
}

TEST_CASE("sampling ends when its time is spent, but not before its fewest rounds") {
  Fakes fakes;
  const auto rounds_in = [&](double seconds) {
    return SampleInTurns(std::vector{fakes.Taking(1, 'a')},
                         {.rounds = 99, .enough_seconds = seconds, .fewest_rounds = 3})[0]
        .size();
  };
  CHECK(rounds_in(0.1) == 3);
  CHECK(rounds_in(10) == 9);
}

TEST_CASE("a long call that has just been checked is not made again to calibrate it") {
  Fakes fakes;
  Contender checked = fakes.Taking(1, 'a');
  checked.checked_seconds = 1;
  SampleInTurns(std::vector{checked}, {.rounds = 2});
  CHECK(fakes.order == "aa");
}

TEST_CASE("a clear loser is dropped after one sample, and a close one later") {
  Fakes fakes;
  const auto rounds_against_one = [&](double seconds) {
    const fb::TimingT timing{.rounds = 9, .give_up_ratios = {1.2, 1.1, 1.02}};
    return SampleInTurns(std::vector{fakes.Taking(seconds, 'a'), fakes.Taking(1, 'b')}, timing)[0]
        .size();
  };
  CHECK(rounds_against_one(1.5) == 1);
  CHECK(rounds_against_one(1.05) == 3);
  CHECK(rounds_against_one(0.9) == 9);
}

}  // namespace
}  // namespace tiletune
