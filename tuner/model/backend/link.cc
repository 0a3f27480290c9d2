#include "tuner/model/backend/link.h"

#include <algorithm>

#include "common/error.h"

namespace tiletune::model {
namespace {

bool AreAlike(const fb::PortT& a, const fb::PortT& b) {
  return a.name == b.name && a.element == b.element && a.shape == b.shape;
}

// A package of format 3 may have no hash of its graph.
const char* FindDifference(const PackagedModel& first, const PackagedModel& second) {
  const fb::ModelT& a = first.model;
  const fb::ModelT& b = second.model;
  const auto bounds = [](const fb::SymbolT& s) { return std::tie(s.name, s.low, s.high); };
  const auto names = [](const fb::StateT& s) { return std::tie(s.input->name, s.output); };
  if (!std::ranges::equal(a.states, b.states, {}, names, names)) return "states";
  if (!std::ranges::equal(a.inputs, b.inputs, AreAlike)) return "inputs";
  if (!std::ranges::equal(a.outputs, b.outputs, AreAlike)) return "outputs";
  if (!std::ranges::equal(first.program.symbols, second.program.symbols, {}, bounds, bounds))
    return "dimensions";
  const bool can_tell = !a.source.empty() && !b.source.empty();
  return can_tell && a.source != b.source ? "operators or weights" : nullptr;
}

bool AreSame(const PackagedModel& a, const PackagedModel& b) {
  const auto hold_the_same = [&](const fb::StoredT& x, const fb::StoredT& y) {
    return a.BytesOf(x) == b.BytesOf(y);
  };
  return tiletune::HashOf(a.program) == tiletune::HashOf(b.program) &&
         std::ranges::equal(a.model.constants, b.model.constants, hold_the_same);
}

// Builds of one model have the same descriptions: the first that are given.
void ShareDescriptions(fb::ModelT& earlier, fb::ModelT& later) {
  const auto share = [](std::string& a, std::string& b) { a.empty() ? a = b : b = a; };
  share(earlier.description, later.description);
  for (const auto ports : {&fb::ModelT::inputs, &fb::ModelT::outputs}) {
    for (size_t i = 0; i < (earlier.*ports).size(); ++i)
      share((earlier.*ports)[i].description, (later.*ports)[i].description);
  }
}

}  // namespace

void Linker::Add(PackagedModel build, const std::string& source) {
  bool is_new = true;
  for (size_t i = 0; i < builds_.size(); ++i) {
    PackagedModel& other = builds_[i];
    if (other.name != build.name) continue;
    if (const char* difference = FindDifference(other, build)) {
      throw InputError(
          "two models are named '{}', in {} and in {}, and their {} differ; give one another name "
          "with model compile --name, or with model describe",
          build.name, sources_[i], source, difference);
    }
    ShareDescriptions(other.model, build.model);
    if (other.model.device != build.model.device) continue;
    if (!AreSame(other, build)) {
      throw InputError("'{}' has two builds for {}, in {} and in {}; leave one out, or rename it",
                       build.name, build.model.device, sources_[i], source);
    }
    is_new = false;
  }
  if (!is_new) return;
  builds_.push_back(std::move(build));
  sources_.push_back(source);
}

}  // namespace tiletune::model
