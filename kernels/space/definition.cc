#include "kernels/space/definition.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

namespace tiletune {
namespace {

constexpr size_t kSeeds = 12;

// Schedules whose estimate is this much worse than the best are left to the search to find.
constexpr double kPromisingRatio = 1.5;

// Once the user has chosen anything, only the constraints on what can be built remain.
Space WorkableSpace(const SpaceDefinition& definition, const Config& given) {
  Space space{definition.knobs, definition.constraints};
  if (given.empty()) return space;
  std::erase_if(space.constraints, [](const Constraint& c) { return !c.yields_to.empty(); });
  return space;
}

// A value may leave out outer factors, for which any of the knob's own will do.
std::vector<Value> Agreeing(const Knob& knob, const Value& given) {
  const auto* inner = std::get_if<Factors>(&given);
  if (inner == nullptr) return {given};
  std::set<Value> values;
  for (Value value : knob.values) {
    std::ranges::copy_backward(*inner, std::get<Factors>(value).end());
    values.insert(value);
  }
  return {values.begin(), values.end()};
}

IsAllowed AllowedBy(const Space& space) {
  return [&space](const Config& config) { return space.Violation(config) == nullptr; };
}

}  // namespace

std::vector<Config> MostPromising(std::span<const double> cycles,
                                  const std::function<Config(size_t index)>& config_of,
                                  size_t count, const IsAllowed& is_allowed) {
  std::vector<size_t> ranked(cycles.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, {}, [&](size_t i) { return cycles[i]; });
  std::vector<Config> configs;
  std::set<std::string> seen;
  double max_cycles = std::numeric_limits<double>::infinity();
  for (const size_t i : ranked) {
    if (configs.size() == count || cycles[i] > max_cycles) break;
    const Config config = config_of(i);
    if (!seen.insert(Spell(config)).second || !is_allowed(config)) continue;
    configs.push_back(config);
    max_cycles = std::min(max_cycles, kPromisingRatio * cycles[i]);
  }
  if (configs.empty()) configs.push_back(config_of(ranked.front()));
  return configs;
}

SpaceDefinition SmallSpace(const std::vector<Knob>& knobs, std::vector<Constraint> constraints,
                           const Estimator& estimate) {
  const auto suggest = [=](const Config& given, size_t count, const IsAllowed& is_allowed) {
    Space space{knobs};
    for (Knob& knob : space.knobs) {
      if (const Value* value = Find(given, knob.name)) knob.values = Agreeing(knob, *value);
    }
    std::vector<Config> configs;
    std::vector<double> costs;
    Point point(knobs.size());
    do {
      costs.push_back(estimate(configs.emplace_back(space.At(point))).cost);
    } while (space.Advance(point));
    return MostPromising(costs, [&](size_t i) { return configs[i]; }, count, is_allowed);
  };
  return {knobs, std::move(constraints), suggest, estimate};
}

Space MakeSpace(const SpaceDefinition& definition, const Overrides& overrides) {
  const Config pins = Respell(definition.knobs, overrides.pins);
  const Space workable = WorkableSpace(definition, pins);
  return Customize({.knobs = definition.knobs,
                    .constraints = definition.constraints,
                    .estimate = definition.estimate,
                    .has_cost_model = definition.has_cost_model},
                   overrides, definition.suggest(pins, kSeeds, AllowedBy(workable)));
}

OrFailure<Config> Complete(const SpaceDefinition& definition, const Config& config) {
  const Config given = Respell(definition.knobs, config);
  const Space workable = WorkableSpace(definition, given);
  const Config complete = definition.suggest(given, 1, AllowedBy(workable)).front();
  const Constraint* violated = workable.Violation(complete);
  if (violated == nullptr) return complete;
  return Failure{Fault::kRejected,
                 fmt::format("constraint '{}': {}", violated->name, violated->rule)};
}

}  // namespace tiletune
