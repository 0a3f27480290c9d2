#include "kernels/space/overrides.h"

#include <algorithm>
#include <cctype>
#include <limits>
#include <set>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

// The one that is spelled exactly so, or else the first that differs only in case.
std::optional<size_t> FindSpelling(std::span<const std::string> spellings,
                                   const std::string& text) {
  auto found = std::ranges::find(spellings, text);
  if (found == spellings.end()) found = std::ranges::find(spellings, Lowercase(text), Lowercase);
  return found == spellings.end() ? std::nullopt : std::optional(found - spellings.begin());
}

size_t IndexOf(std::span<const Knob> knobs, const std::string& name) {
  std::vector<std::string> names;
  for (const Knob& knob : knobs) names.push_back(knob.name);
  if (const std::optional<size_t> index = FindSpelling(names, name)) return *index;
  throw InputError("there is no knob '{}' here; use {}", name, Join(names, ", "));
}

// A knob that has numbers takes any other too.
Value RespellValue(const Knob& knob, const Value& value) {
  std::vector<std::string> words;
  for (const Value& own : knob.values) {
    if (const auto* word = std::get_if<std::string>(&own)) words.push_back(*word);
  }
  const auto* factors = std::get_if<Factors>(&value);
  if (factors != nullptr && words.size() < knob.values.size() &&
      factors->size() <= knob.meanings.size())
    return value;
  const std::string text = Spell(value);
  if (const std::optional<size_t> index = FindSpelling(words, text)) return words[*index];
  if (!words.empty()) {
    if (words.size() < knob.values.size()) words.emplace_back("a whole number");
    throw InputError("cannot use {}={}; use {}", knob.name, text, Join(words, " or "));
  }
  if (factors == nullptr && std::isalpha(static_cast<unsigned char>(text[0])) == 0)
    RefuseFactors(text, knob.name);
  throw InputError("cannot use {}={}; give at most {}, as in {}={}", knob.name, text,
                   Count(std::ssize(knob.meanings), "number"), knob.name,
                   Spell(knob.values.front()));
}

void Offer(std::vector<Knob>& knobs, const Config& config) {
  for (const auto& [knob, value] : config) {
    std::vector<Value>& values = knobs[IndexOf(knobs, knob)].values;
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
}

// Returns the names of the knobs that were changed.
std::set<std::string> Redefine(std::vector<Knob>& knobs, const Overrides& overrides) {
  const Config pins = Respell(knobs, overrides.pins);
  std::set<std::string> changed;
  for (const SplitRule& rule : overrides.splits) {
    Knob& knob = knobs[IndexOf(knobs, rule.knob)];
    if (!knob.extent) throw InputError("{} is not a split; fix it with --pin", knob.name);
    if (!changed.insert(knob.name).second) {
      throw InputError("--split is given twice for {}; keep one", knob.name);
    }
    knob.values = SplitValues(rule, *knob.extent, std::ssize(knob.meanings), knob.values);
  }
  for (const Setting& pin : pins) {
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

Config Respell(std::span<const Knob> knobs, const Config& config) {
  Config respelled;
  for (const Setting& setting : config) {
    const Knob& knob = knobs[IndexOf(knobs, setting.knob)];
    if (Find(respelled, knob.name) != nullptr)
      throw InputError("{} is given twice in the knobs; keep one", knob.name);
    respelled.push_back({knob.name, RespellValue(knob, setting.value)});
  }
  return respelled;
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
