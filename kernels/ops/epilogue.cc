#include "kernels/ops/epilogue.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/error.h"
#include "common/text.h"
#include "kernels/map/formula.h"
#include "kernels/map/rewrite.h"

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

Term Scaled(const Term& x) {
  return Cast(x, Element::kF32) * ReadOperand(kScale, Element::kF32, Indexing::kByColumn);
}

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

std::vector<EpilogueStep> ParseSteps(std::string_view text) {
  std::vector<EpilogueStep> steps;
  std::ranges::transform(SplitSteps(text), std::back_inserter(steps), ParseStep);
  return steps;
}

void CheckSteps(std::span<const EpilogueStep> steps, const DType& dtype) {
  if (steps.size() > kMaxSteps)
    throw InputError("the epilogue has {} steps; use at most {}", steps.size(), kMaxSteps);
  double gain = 1;
  for (const EpilogueStep& step : steps) {
    if (HasOperand(step.kind) && std::ranges::count(steps, step) > 1)
      throw InputError("'{}' appears twice in the epilogue; keep one", Name(step.kind));
    if (step.kind == StepKind::kRequant && !dtype.is_integer())
      throw InputError("requant is for integer sums; leave it out, or use dtype=i8 or u8");
    if (step.kind == StepKind::kRequant && &step != &steps.back())
      throw InputError("requant must be the last step, as in bias+relu+requant");
    if (dtype.is_integer() && !HasOperand(step.kind) && step.kind != StepKind::kRelu) {
      throw InputError(
          "{} needs real numbers; with dtype={} use bias, residual, relu and requant, or else use "
          "dtype=i8w",
          Name(step.kind), dtype.name);
    }
    if (!IsModerate(gain *= Gain(step)) || !IsModerate(Gain(step)))
      throw InputError("the epilogue's constants multiply to {:g}; stay within 1e-12 to 1e12",
                       gain);
    const double most = dtype.sum == Element::kF16 ? kMaxHalfSumGain : kMaxHalfGain;
    if (dtype.data == Element::kF16 && (gain > most || gain < 1 / kMaxHalfGain)) {
      throw InputError(
          "the epilogue's constants multiply to {:g}; with dtype={} stay within 1/{} to {}", gain,
          Spell(dtype), kMaxHalfGain, most);
    }
  }
}

std::string Spell(const Epilogue& epilogue, const DType& dtype) {
  std::string text;
  bool shows_strictness = false;
  for (const EpilogueStep& step : epilogue.steps) {
    text += fmt::format("{}{}", text.empty() ? ",epilogue=" : "+", Name(step.kind));
    if (HasConstant(step.kind)) text += fmt::format(":{}", step.constant);
    if (UsesReciprocal(step, epilogue.is_strict, dtype) != UsesReciprocal(step, false, dtype))
      shows_strictness = true;
  }
  if (shows_strictness) text += ",math=strict";
  if (epilogue.formula) text += fmt::format(",formula={:x}", epilogue.formula->digest().first);
  return text;
}

Term FormulaOf(StepKind kind, const Term& x, const Term& constant, const DType& dtype) {
  const auto addend = [&](int tensor, Indexing indexing) {
    return Cast(ReadOperand(tensor, dtype.result(), indexing), x.element());
  };
  switch (kind) {
    case StepKind::kBias: return x + addend(kBias, Indexing::kByColumn);
    case StepKind::kResidual: return x + addend(kResidual, Indexing::kByElement);
    case StepKind::kRelu: return Max(x, 0);
    case StepKind::kRelu6: return Min(Max(x, 0), 6);
    case StepKind::kMul: return x * constant;
    case StepKind::kDiv: return x / constant;
    case StepKind::kGelu: return Apply(Function::kGelu, {x});
    case StepKind::kSilu: return Apply(Function::kSilu, {x});
    case StepKind::kSigmoid: return Apply(Function::kSigmoid, {x});
    case StepKind::kTanh: return Apply(Function::kTanh, {x});
    case StepKind::kRequant:
      return Apply(Function::kQuantise,
                   {Scaled(x), ReadOperand(kOutZeroPoint, dtype.data, Indexing::kScalar)});
  }
  ReportBug("unknown epilogue step");
}

Term TermOf(const Epilogue& epilogue, const DType& dtype) {
  Term x = ReadSums(dtype.is_integer() ? Element::kI32 : Element::kF32);
  if (dtype.weight.is_scaled) x = Scaled(x);
  for (const EpilogueStep& step : epilogue.steps) {
    x = UsesReciprocal(step, epilogue.is_strict, dtype)
            ? x * Like(x, 1 / step.constant)
            : FormulaOf(step.kind, x, Like(x, step.constant), dtype);
  }
  if (!dtype.is_integer()) x = Cast(x, dtype.result());
  return epilogue.formula ? Replace(*epilogue.formula, ReadSums(x.element()), x) : x;
}

Element OutputElement(const Epilogue& epilogue, const DType& dtype) {
  if (epilogue.formula) return epilogue.formula->element();
  const bool is_quantised =
      !epilogue.steps.empty() && epilogue.steps.back().kind == StepKind::kRequant;
  return is_quantised ? dtype.data : dtype.result();
}

// The reciprocal of a step's constant is always normal. A half is a result that is rounded.
bool UsesReciprocal(const EpilogueStep& step, bool is_strict, const DType& dtype) {
  return step.kind == StepKind::kDiv &&
         (IsPowerOfTwo(step.constant) || (!is_strict && dtype.result() == Element::kF32));
}

}  // namespace tiletune
