#include "kernels/space/menu.h"

#include <fmt/core.h>

namespace tiletune {
namespace {

constexpr size_t kLandmarks = 12;

// Once the user has chosen anything, only the constraints on what can be built remain.
Space WorkableSpace(const Menu& menu, const Config& given) {
  CheckSettings(menu.knobs, given);
  Space space{menu.knobs, menu.constraints};
  if (given.empty()) return space;
  std::erase_if(space.constraints, [](const Constraint& c) { return !c.yields_to.empty(); });
  return space;
}

IsAllowed AllowedBy(const Space& space) {
  return [&space](const Config& config) { return space.Violation(config) == nullptr; };
}

}  // namespace

Space MakeSpace(const Menu& menu, const Overrides& overrides) {
  const Space workable = WorkableSpace(menu, overrides.pins);
  return Customize({.knobs = menu.knobs, .constraints = menu.constraints, .foresee = menu.foresee},
                   overrides, menu.suggest(overrides.pins, kLandmarks, AllowedBy(workable)));
}

OrFailure<Config> Complete(const Menu& menu, const Config& config) {
  const Space workable = WorkableSpace(menu, config);
  const Config complete = menu.suggest(config, 1, AllowedBy(workable)).front();
  const Constraint* violated = workable.Violation(complete);
  if (violated == nullptr) return complete;
  return Failure{Fault::kRejected,
                 fmt::format("constraint '{}': {}", violated->name, violated->rule)};
}

}  // namespace tiletune
