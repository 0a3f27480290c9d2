// What a generator offers for one problem, from which come both its space and its default.
#pragma once

#include <functional>
#include <vector>

#include "common/outcome.h"
#include "kernels/space/overrides.h"

namespace tiletune {

using IsAllowed = std::function<bool(const Config&)>;

struct SpaceDefinition {
  std::vector<Knob> knobs;
  std::vector<Constraint> constraints;
  // Up to `count` allowed, complete configs that agree with `given`, the most promising first.
  // If none is allowed, one that is not.
  std::function<std::vector<Config>(const Config& given, size_t count, const IsAllowed&)> suggest;
  Estimator estimate = Space().estimate;
  bool has_cost_model = true;
};

// For `suggest`, from the estimates of many schedules. Only the best few are made into configs.
std::vector<Config> MostPromising(std::span<const double> cycles,
                                  const std::function<Config(size_t index)>& config_of,
                                  size_t count, const IsAllowed& is_allowed);

// For a space that is small enough for every config to be estimated. The estimate must take any
// numbers, since those of a user come to it before they come to the constraints.
SpaceDefinition SmallSpace(const std::vector<Knob>& knobs, std::vector<Constraint> constraints,
                           const Estimator& estimate);

// Throws InputError if the overrides are at fault or leave nothing.
Space MakeSpace(const SpaceDefinition& definition, const Overrides& overrides);

// Gives what the config leaves out a value that fits, or rejects it with the constraint's name.
// The empty config gives the default. Throws InputError for an unknown knob or a malformed value.
OrFailure<Config> Complete(const SpaceDefinition& definition, const Config& config);

}  // namespace tiletune
