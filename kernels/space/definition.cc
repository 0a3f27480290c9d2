#include "kernels/space/definition.h"

#include <fmt/core.h>

namespace tiletune {
namespace {

constexpr size_t kSeeds = 12;

// Once the user has chosen anything, only the constraints on what can be built remain.
Space WorkableSpace(const SpaceDefinition& definition, const Config& given) {
  CheckSettings(definition.knobs, given);
  Space space{definition.knobs, definition.constraints};
  if (given.empty()) return space;
  std::erase_if(space.constraints, [](const Constraint& c) { return !c.yields_to.empty(); });
  return space;
}

IsAllowed AllowedBy(const Space& space) {
  return [&space](const Config& config) { return space.Violation(config) == nullptr; };
}

}  // namespace

Space MakeSpace(const SpaceDefinition& definition, const Overrides& overrides) {
  const Space workable = WorkableSpace(definition, overrides.pins);
  return Customize({.knobs = definition.knobs,
                    .constraints = definition.constraints,
                    .estimate = definition.estimate},
                   overrides, definition.suggest(overrides.pins, kSeeds, AllowedBy(workable)));
}

OrFailure<Config> Complete(const SpaceDefinition& definition, const Config& config) {
  const Space workable = WorkableSpace(definition, config);
  const Config complete = definition.suggest(config, 1, AllowedBy(workable)).front();
  const Constraint* violated = workable.Violation(complete);
  if (violated == nullptr) return complete;
  return Failure{Fault::kRejected,
                 fmt::format("constraint '{}': {}", violated->name, violated->rule)};
}

}  // namespace tiletune
