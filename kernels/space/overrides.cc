#include "kernels/space/overrides.h"

#include <algorithm>
#include <limits>
#include <set>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

size_t IndexOf(std::span<const Knob> knobs, std::string_view name) {
  std::vector<std::string> names;
  for (const Knob& knob : knobs) {
    if (knob.name == name) return names.size();
    names.push_back(knob.name);
  }
  throw InputError("there is no knob '{}' here; use {}", name, Join(names, ", "));
}

void CheckValue(const Knob& knob, const Value& value) {
  if (std::holds_alternative<std::string>(knob.values.front())) {
    if (std::ranges::count(knob.values, value) > 0) return;
    std::vector<std::string> words;
    for (const Value& word : knob.values) words.push_back(Spell(word));
    throw InputError("cannot use {}={}; use {}", knob.name, Spell(value), Join(words, " or "));
  }
  const auto* factors = std::get_if<Factors>(&value);
  if (factors == nullptr || factors->size() > knob.meanings.size()) {
    throw InputError("cannot use {}={}; give at most {}, as in {}={}", knob.name, Spell(value),
                     Count(std::ssize(knob.meanings), "number"), knob.name,
                     Spell(knob.values.front()));
  }
}

void Offer(std::vector<Knob>& knobs, const Config& config) {
  for (const auto& [knob, value] : config) {
    std::vector<Value>& values = knobs[IndexOf(knobs, knob)].values;
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
}

// Returns the names of the knobs that were changed.
std::set<std::string> Redefine(std::vector<Knob>& knobs, const Overrides& overrides) {
  CheckSettings(knobs, overrides.pins);
  std::set<std::string> changed;
  for (const SplitRule& rule : overrides.splits) {
    Knob& knob = knobs[IndexOf(knobs, rule.knob)];
    if (!knob.extent) throw InputError("{} is not a split; fix it with --pin", knob.name);
    if (!changed.insert(knob.name).second) {
      throw InputError("--split is given twice for {}; keep one", knob.name);
    }
    knob.values = SplitValues(rule, *knob.extent, std::ssize(knob.meanings), knob.values);
  }
  for (const Setting& pin : overrides.pins) {
    knobs[IndexOf(knobs, pin.knob)].values = {pin.value};
    if (!changed.insert(pin.knob).second)
      throw InputError("{} has both --pin and --split; keep one", pin.knob);
  }
  return changed;
}

Point NearestAdmitted(const Space& space, const Config& wanted) {
  std::optional<Point> nearest;
  double least = std::numeric_limits<double>::infinity();
  space.Survey([&](const Point& point) {
    double distance = 0;
    for (size_t i = 0; i < point.size(); ++i) {
      distance += Distance(space.knobs[i].values[point[i]], wanted[i].value);
    }
    if (distance < least && space.Admits(point)) {
      least = distance;
      nearest = point;
    }
  });
  if (nearest) return *nearest;
  const Census census = TakeCensus(space);
  const Constraint& culprit =
      space.constraints[std::ranges::max_element(census.removed) - census.removed.begin()];
  throw InputError("no config is left that meets the constraint '{}' ({}); change --pin or --split",
                   culprit.name, culprit.rule);
}

}  // namespace

void CheckSettings(std::span<const Knob> knobs, const Config& config) {
  for (const Setting& setting : config) {
    CheckValue(knobs[IndexOf(knobs, setting.knob)], setting.value);
  }
}

Space Customize(Space space, const Overrides& overrides, std::span<const Config> favourites) {
  for (const Config& favourite : favourites) Offer(space.knobs, favourite);
  const std::set<std::string> changed = Redefine(space.knobs, overrides);
  std::erase_if(space.constraints, [&](const Constraint& constraint) {
    return std::ranges::any_of(constraint.yields_to,
                               [&](const std::string& knob) { return changed.contains(knob); });
  });
  for (const Config& favourite : favourites) {
    const Point point = space.Nearest(favourite);
    if (space.Admits(point) && std::ranges::count(space.seeds, point) == 0) {
      space.seeds.push_back(point);
    }
  }
  if (space.seeds.empty()) space.seeds = {NearestAdmitted(space, favourites.front())};
  return space;
}

}  // namespace tiletune
