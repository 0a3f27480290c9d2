#include "kernels/ops/custom/custom_space.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "common/interrupt.h"
#include "common/text.h"
#include "kernels/ops/custom/macros.h"
#include "proto/program.h"

namespace tiletune {
namespace {

constexpr size_t kMaxRuleLetters = 200;
// Of single constraints.
constexpr size_t kMaxRepairChecks = 1'000'000;
constexpr size_t kDrawsOfOneWidth = 300;

Knob ToKnob(const CustomKnob& custom) {
  Knob knob{.name = custom.name};
  for (const std::string& value : custom.values)
    knob.values.push_back(ParseValue(value, knob.name));
  for (int64_t loop = 1; loop < custom.loops; ++loop)
    knob.meanings.push_back(fmt::format("the macro {}_{}", knob.name, loop));
  if (custom.loops == 0) knob.meanings = {"the macro " + knob.name};
  if (custom.loops > 0) knob.extent = custom.extent;
  return knob;
}

std::vector<Constraint> CustomConstraints(const CustomDefinition& definition) {
  const auto macros = std::make_shared<const MacroTable>(definition);
  std::vector<Constraint> constraints;
  for (const std::string& text : definition.constraints) {
    const auto holds = [macros, rule = Expression(text, macros->names())](const Config& config) {
      return rule.Holds(macros->LookupIn(config));
    };
    constraints.push_back(
        {std::to_string(constraints.size() + 1), Abridge(text, kMaxRuleLetters), holds});
  }
  for (size_t axis = 0; const std::string& text : definition.workgroups) {
    const auto fits = [macros, count = Expression(text, macros->names())](const Config& config) {
      const int64_t workgroups = count.Integer(macros->LookupIn(config)).value_or(0);
      return workgroups >= 1 && workgroups <= kMaxWorkgroups;
    };
    constraints.push_back({fmt::format("workgroups_{}", "xyz"[axis++]),
                           fmt::format("{} is a whole number from 1 to {}",
                                       Abridge(text, kMaxRuleLetters), kMaxWorkgroups),
                           fits});
  }
  return constraints;
}

// Changes a few of the free knobs at a time, and keeps what breaks fewer constraints. So it stays
// near its start, and finds a config even where nearly all are ruled out.
Config Repair(Config config, std::span<const size_t> free, std::span<const Knob> knobs,
              std::span<const Constraint> constraints) {
  const auto count_broken = [&](const Config& tried) {
    return std::ranges::count_if(constraints, [&](const auto& c) { return !c.holds(tried); });
  };
  std::mt19937_64 random(0);
  auto broken = count_broken(config);
  const size_t draws = free.empty() ? 0 : kMaxRepairChecks / (constraints.size() + 2);
  for (size_t draw = 0; broken > 0 && draw < draws; ++draw) {
    ThrowIfInterrupted();
    Config tried = config;
    for (size_t change = 0; change <= draw / kDrawsOfOneWidth % (2 * free.size()); ++change) {
      const size_t knob = free[random() % free.size()];
      tried[knob].value = knobs[knob].values[random() % knobs[knob].values.size()];
    }
    if (const auto now = count_broken(tried); now < broken)
      std::tie(config, broken) = std::pair(std::move(tried), now);
  }
  return config;
}

}  // namespace

SpaceDefinition CustomSpace(const CustomDefinition& definition) {
  std::vector<Knob> knobs;
  std::ranges::transform(definition.knobs, std::back_inserter(knobs), ToKnob);
  const std::vector<Constraint> constraints = CustomConstraints(definition);
  const Config usual = ParseConfig(definition.default_config);
  const auto suggest = [=](const Config& given, size_t /*count*/, const IsAllowed& /*allowed*/) {
    Config config;
    std::vector<size_t> free;
    for (const Knob& knob : knobs) {
      const Value* value = Find(given, knob.name);
      if (value == nullptr) free.push_back(config.size());
      if (value == nullptr) value = Find(usual, knob.name);
      config.push_back({knob.name, value != nullptr ? *value : knob.values.front()});
    }
    return std::vector<Config>{Repair(config, free, knobs, constraints)};
  };
  return {.knobs = knobs, .constraints = constraints, .suggest = suggest, .has_cost_model = false};
}

Plan CustomPlan(const CustomDefinition& definition, const Config& config) {
  const MacroTable macros(definition);
  Source source{.files = definition.files,
                .macros = macros.MacrosOf(config),
                .entry = definition.entry,
                .flags = definition.flags};
  for (const auto* operands : {&definition.inputs, &definition.outputs, &definition.scratch}) {
    for (const Operand& operand : *operands) {
      if (std::ranges::count(source.bindings, operand.name, &SourceBinding::name) == 0)
        source.bindings.push_back({operand.name, operand.element});
    }
  }
  for (size_t axis = 0; const std::string& text : definition.workgroups) {
    source.workgroups.at(axis++) = static_cast<uint32_t>(
        Expression(text, macros.names()).Integer(macros.LookupIn(config)).value());
  }
  Plan plan{.source = std::move(source)};
  for (const Operand& scratch : definition.scratch)
    plan.temporaries.push_back({scratch.name, scratch.bytes()});
  return plan;
}

}  // namespace tiletune
