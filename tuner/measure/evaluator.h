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

// Configs that were timed in turns, or the one among them that failed.
using Evaluation = std::variant<std::vector<Measurement>, FailedConfig>;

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

  // Checks the configs thoroughly, and times them at length. Nothing may be in flight.
  virtual Evaluation Finals(std::span<const std::string> configs) = 0;

  // So far, while no device was free to work.
  virtual double SecondsHeldUp() const { return 0; }
};

}  // namespace tiletune
