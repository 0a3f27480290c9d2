// What a search needs of compilers and devices. Configs go by their spelling.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tuner/log/records.h"

namespace tiletune {

struct FailedConfig {
  std::string config;
  Failure failure;
  Conditions conditions;
};

// A config whose code is that of one that has been measured.
struct Duplicate {
  std::string config;
  std::string original;
};

// Configs that were timed in turns, or the one among them that failed. Only Next gives a Duplicate.
using Evaluation = std::variant<std::vector<Measurement>, FailedConfig, Duplicate>;

// From the fastest of samples that were taken in turns.
struct Reading {
  double kernel_flops = 0;
  Limits limits;
};

// The device has none, or it failed.
struct NoProbe {};

using Probing = std::variant<NoProbe, Reading, FailedConfig>;

class Evaluator {
 public:
  virtual ~Evaluator() = default;

  // How many more configs it would take now.
  virtual size_t Room() const = 0;
  virtual size_t InFlight() const = 0;
  virtual void Submit(const std::string& config) = 0;

  // Waits for any config in flight, and gives its measurement and then its rival's. That is the
  // incumbent, if there was one, of the call in which its timing began. Should the rival be the one
  // to fail, the candidate stays in flight.
  virtual Evaluation Next(const std::optional<std::string>& incumbent) = 0;

  // These two time the configs in turns for about that long, and the second first checks them
  // thoroughly, and may be let wait for a quiet moment. Nothing may be in flight.
  virtual Evaluation Race(std::span<const std::string> configs, double seconds) = 0;
  virtual Evaluation Finals(std::span<const std::string> configs, double seconds,
                            bool may_overrun) = 0;

  // Tells it of a config that an earlier run has measured.
  virtual void Remember(const std::string& /*config*/, const std::string& /*program_hash*/) {}

  // Times a config that has passed beside a probe of the device's peak, and perhaps of its memory.
  virtual Probing ReadLimits(const std::string& /*config*/, bool /*with_bandwidth*/) {
    return NoProbe();
  }

  // A clock that runs while no device is free to work.
  virtual double SecondsHeldUp() const { return 0; }
};

}  // namespace tiletune
