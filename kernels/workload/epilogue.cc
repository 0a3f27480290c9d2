#include "kernels/workload/epilogue.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr std::array kNames =
    std::to_array<std::string_view>({"bias", "residual", "relu", "relu6", "mul", "div", "gelu",
                                     "silu", "sigmoid", "tanh", "requant"});
constexpr size_t kMaxSteps = 8;
// The checks' inputs and results must stay within a half's far narrower range.
constexpr double kMaxHalfGain = 1024;
constexpr double kMaxHalfSumGain = 32;

bool HasOperand(StepKind kind) {
  return kind == StepKind::kBias || kind == StepKind::kResidual || kind == StepKind::kRequant;
}

bool HasConstant(StepKind kind) { return kind == StepKind::kMul || kind == StepKind::kDiv; }

// Beyond this range, with room for rounding, the checks' inputs would leave the normal floats.
bool IsModerate(double gain) { return std::abs(gain) > 0.99e-12 && std::abs(gain) < 1.01e12; }

std::string ListSteps() {
  std::vector<std::string> steps;
  for (size_t i = 0; i < kNames.size(); ++i) {
    steps.push_back(std::string(kNames[i]) + (HasConstant(static_cast<StepKind>(i)) ? ":C" : ""));
  }
  return Join(steps, ", ");
}

EpilogueStep ParseStep(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view name = text.substr(0, colon);
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    throw InputError("unknown epilogue step '{}'; use {}", text, ListSteps());
  }
  EpilogueStep step{.kind = static_cast<StepKind>(found - kNames.begin())};
  if (!HasConstant(step.kind)) {
    if (name != text) throw InputError("'{}' takes no constant; write just {}", text, name);
    return step;
  }
  const double constant = name == text ? 0 : ParseReal(text.substr(colon + 1)).value_or(0);
  if (!IsModerate(constant)) {
    throw InputError("'{}' needs a constant of a size from 1e-12 to 1e12, such as {}:0.125", text,
                     name);
  }
  step.constant = static_cast<float>(constant);
  return step;
}

// Splits at each '+' that is not the sign of a constant or of its exponent.
std::vector<std::string> SplitSteps(std::string_view text) {
  std::vector<std::string> steps;
  for (const std::string& piece : Split(text, '+')) {
    const bool is_sign = !steps.empty() && steps.back().find(':') != std::string::npos &&
                         (steps.back().ends_with('e') || steps.back().ends_with(':'));
    is_sign ? steps.back() += piece : steps.emplace_back(piece);
  }
  return steps;
}

}  // namespace

std::string_view Name(StepKind kind) { return kNames.at(static_cast<size_t>(kind)); }

double Gain(const EpilogueStep& step) {
  if (!HasConstant(step.kind)) return 1;
  const double size = std::abs(step.constant);
  return step.kind == StepKind::kMul ? size : 1 / size;
}

bool IsPowerOfTwo(double value) {
  int exponent = 0;
  return std::abs(std::frexp(value, &exponent)) == 0.5;
}

Epilogue ParseEpilogue(std::string_view text) {
  Epilogue epilogue;
  double gain = 1;
  for (const std::string& piece : SplitSteps(text)) {
    const EpilogueStep step = ParseStep(piece);
    if (HasOperand(step.kind) && std::ranges::count(epilogue, step) > 0) {
      throw InputError("'{}' appears twice in the epilogue; keep one", piece);
    }
    if (!IsModerate(gain *= Gain(step))) {
      throw InputError("the epilogue's constants multiply to {:g}; stay within 1e-12 to 1e12",
                       gain);
    }
    epilogue.push_back(step);
  }
  if (epilogue.size() > kMaxSteps) {
    throw InputError("the epilogue has {} steps; use at most {}", epilogue.size(), kMaxSteps);
  }
  return epilogue;
}

void CheckSuits(const Epilogue& epilogue, const DType& dtype) {
  double gain = 1;
  for (const EpilogueStep& step : epilogue) {
    if (step.kind == StepKind::kRequant && !dtype.is_integer())
      throw InputError("requant is for integer sums; leave it out, or use dtype=i8 or u8");
    if (step.kind == StepKind::kRequant && &step != &epilogue.back())
      throw InputError("requant must be the last step, as in bias+relu+requant");
    if (dtype.is_integer() && !HasOperand(step.kind) && step.kind != StepKind::kRelu) {
      throw InputError(
          "{} needs real numbers; with dtype={} use bias, residual, relu and requant, or else use "
          "dtype=i8w",
          Name(step.kind), dtype.name);
    }
    gain *= Gain(step);
    const double most = dtype.sum == Element::kF16 ? kMaxHalfSumGain : kMaxHalfGain;
    if (dtype.data == Element::kF16 && (gain > most || gain < 1 / kMaxHalfGain)) {
      throw InputError(
          "the epilogue's constants multiply to {:g}; with dtype={} stay within 1/{} to {}", gain,
          Spell(dtype), kMaxHalfGain, most);
    }
  }
}

std::string Spell(std::span<const EpilogueStep> epilogue) {
  std::vector<std::string> steps;
  for (const EpilogueStep& step : epilogue) {
    steps.emplace_back(Name(step.kind));
    if (HasConstant(step.kind)) steps.back() += fmt::format(":{}", step.constant);
  }
  return Join(steps, "+");
}

}  // namespace tiletune
