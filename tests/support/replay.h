// Searches against recorded timings, so that strategies can be judged with no clock.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <random>

#include "tuner/search/tune.h"

namespace tiletune {

// What tests/bench/record.py wrote.
struct Recording {
  explicit Recording(const std::filesystem::path& file);

  // Those of tests/tuner/recordings.
  static std::vector<Recording> All();

  std::string name;
  Task task;
  // It admits only what was recorded.
  Space space;
  // By config, as multiples of the best. A recording's own luck is smoothed out of the very best.
  std::map<std::string, double> costs;
};

// A device that takes the recorded times, slowed by seeded bursts and by a slow drift.
class Replay final : public Evaluator {
 public:
  Replay(const Recording& recording, uint64_t seed) : recording_(recording), random_(seed) {}

  size_t Room() const override { return 2 - in_flight_.size(); }
  size_t InFlight() const override { return in_flight_.size(); }
  void Submit(const std::string& config) override { in_flight_.push_back(config); }
  Evaluation Next(const std::optional<std::string>& incumbent) override;
  Evaluation Race(std::span<const std::string> configs, double /*seconds*/) override {
    return Time(configs, 40);
  }
  Evaluation Finals(std::span<const std::string> configs, double /*seconds*/,
                    bool /*may_overrun*/) override {
    return Time(configs, 60);
  }

  // Up to the first that is truly within 3% of the best, or else all of them.
  int64_t trials_to_near_best() const { return trials_to_near_best_.value_or(trials_); }

  // From that trial on, everything takes 1.8 times as long.
  std::optional<int64_t> overheats_at;

 private:
  std::vector<Measurement> Time(std::span<const std::string> configs, int rounds);

  const Recording& recording_;
  std::mt19937_64 random_;
  std::deque<std::string> in_flight_;
  int64_t trials_ = 0;
  int64_t samples_ = 0;
  bool is_in_burst_ = false;
  std::optional<int64_t> trials_to_near_best_;
};

// The true cost of the config that wins, with a log of its own.
double WinningCost(const Recording& recording, Replay& replay, const std::string& strategy,
                   int64_t seed, Budget budget);

}  // namespace tiletune
