#include "kernels/ops/custom/macros.h"

#include <fmt/core.h>

#include "common/arithmetic.h"

namespace tiletune {

MacroTable::MacroTable(const CustomDefinition& definition) : defines_(definition.defines) {
  for (const Macro& define : defines_) names_.push_back(define.name);
  for (size_t i = 0; i < definition.knobs.size(); ++i) {
    const CustomKnob& knob = definition.knobs[i];
    names_.push_back(knob.name);
    origins_.push_back({i});
    for (int64_t loop = 0; loop < knob.loops; ++loop) {
      names_.push_back(fmt::format("{}_{}", knob.name, loop));
      origins_.push_back({i, loop, knob.loops, knob.extent});
    }
  }
}

Expression::Lookup MacroTable::LookupIn(const Config& config) const {
  return [this, &config](size_t index) {
    if (index < defines_.size()) return ParseMacroValue(defines_[index].value);
    const Origin& origin = origins_[index - defines_.size()];
    const Value& value = config[origin.knob].value;
    const auto* factors = std::get_if<Factors>(&value);
    return factors != nullptr ? NumberOf(origin, *factors) : ParseMacroValue(Spell(value));
  };
}

std::vector<Macro> MacroTable::MacrosOf(const Config& config) const {
  std::vector<Macro> macros = defines_;
  for (const Origin& origin : origins_) {
    const Value& value = config[origin.knob].value;
    const auto* factors = std::get_if<Factors>(&value);
    macros.push_back({names_[macros.size()], factors != nullptr
                                                 ? std::to_string(NumberOf(origin, *factors))
                                                 : Spell(value)});
  }
  return macros;
}

// A value with too few factors has only the innermost, and the others are 1.
int64_t MacroTable::NumberOf(const Origin& origin, const Factors& factors) {
  if (origin.loop > 0) {
    const int64_t index = *origin.loop - (origin.loops - std::ssize(factors));
    return index < 0 ? 1 : factors[index];
  }
  int64_t product = 1;
  for (const int64_t factor : factors) product = std::min<int64_t>(product * factor, INT32_MAX);
  return origin.loop ? CeilDiv(origin.extent, product) : product;
}

}  // namespace tiletune
