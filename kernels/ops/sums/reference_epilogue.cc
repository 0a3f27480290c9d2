#include "kernels/ops/sums/reference_epilogue.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "common/error.h"

namespace tiletune {
namespace {

Bounded Rounded(Bounded x) {
  const bool exact = x.tolerance == 0 && static_cast<float>(x.value) == x.value;
  if (!exact) {
    x.tolerance +=
        kRoundoff * (std::abs(x.value) + x.tolerance) + std::numeric_limits<float>::min();
  }
  return x;
}

// NaN passes through, as it does in the kernels.
Bounded Clamp(Bounded x, double low, double high) {
  const bool surely_clamped = x.value + x.tolerance < low || x.value - x.tolerance > high;
  return {std::clamp(x.value, low, high), surely_clamped ? 0 : x.tolerance};
}

// `slope` bounds the function's derivative.
Bounded Smooth(Bounded x, double value, double slope) {
  const double carried = slope * x.tolerance;
  return Rounded(
      {value, carried + kActivationFloor + kActivationRelativeError * (std::abs(value) + carried)});
}

Bounded Quotient(Bounded x, Accuracy accuracy) {
  return {x.value, x.tolerance + accuracy.division * (std::abs(x.value) + x.tolerance)};
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// A shut gate stops even an infinity.
double Gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }

Bounded Scaled(Bounded x, double factor) {
  return Rounded({x.value * factor, x.tolerance * std::abs(factor)});
}

// What goes with one output. Those that the workload lacks are 0.
struct Operands {
  Bounded bias;
  Bounded residual;
  double scale;
  double out_zero_point;
};

Bounded Apply(const EpilogueStep& step, Bounded x, const Operands& operands, Accuracy accuracy) {
  const double c = step.constant;
  const auto divided = [&](Bounded y) { return Quotient(y, accuracy); };
  switch (step.kind) {
    case StepKind::kBias:
      return Rounded({x.value + operands.bias.value, x.tolerance + operands.bias.tolerance});
    case StepKind::kResidual:
      return Rounded(
          {x.value + operands.residual.value, x.tolerance + operands.residual.tolerance});
    case StepKind::kRelu: return Clamp(x, 0, std::numeric_limits<double>::infinity());
    case StepKind::kRelu6: return Clamp(x, 0, 6);
    case StepKind::kGelu:
      return Rounded({Gated(x.value, std::erfc(-x.value / std::numbers::sqrt2) / 2),
                      1.13 * x.tolerance + kGeluError});
    case StepKind::kSilu: return divided(Smooth(x, Gated(x.value, Sigmoid(x.value)), 1.1));
    case StepKind::kSigmoid: return divided(Smooth(x, Sigmoid(x.value), 0.25));
    case StepKind::kTanh: return divided(Smooth(x, std::tanh(x.value), 1));
    case StepKind::kMul: return Scaled(x, c);
    case StepKind::kDiv: return divided(Rounded({x.value / c, x.tolerance / std::abs(c)}));
    case StepKind::kRequant: break;
  }
  ReportBug("not a step for reals");
}

// Integers wrap round. ONNX's runtimes scale in single precision, so this does too.
Bounded ApplyToInteger(const EpilogueStep& step, double x, const Operands& operands) {
  const auto wrap = [](double sum) -> Bounded {
    return {static_cast<double>(static_cast<int32_t>(static_cast<int64_t>(sum)))};
  };
  if (step.kind == StepKind::kBias) return wrap(x + operands.bias.value);
  if (step.kind == StepKind::kResidual) return wrap(x + operands.residual.value);
  if (step.kind == StepKind::kRelu) return {std::max(x, 0.0)};
  const float scaled = static_cast<float>(x) * static_cast<float>(operands.scale);
  if (std::isnan(scaled)) return {0, HUGE_VAL};
  return {std::rint(scaled) + operands.out_zero_point};
}

}  // namespace

double HalfTolerance(Bounded x, double stored, Accuracy accuracy) {
  const double size = std::abs(x.value) + x.tolerance;
  const bool may_flush =
      accuracy.has_rough_halves && size > 0 && std::abs(x.value) - x.tolerance < kMinNormalHalf;
  if (x.tolerance == 0 && !may_flush && (stored == x.value || !accuracy.has_rough_halves)) return 0;
  if (size > TraitsOf(Element::kF16).highest) return HUGE_VAL;
  const double roundoffs = accuracy.has_rough_halves ? 2 : 1;
  return std::abs(stored - x.value) + x.tolerance + roundoffs * kHalfRoundoff * size +
         (may_flush ? kMinNormalHalf : kMinHalf);
}

Expected ReferenceOutput(const SumOfProducts& operation,
                         const std::function<Bounded(size_t)>& sum_at, const Tensors& inputs,
                         Accuracy accuracy) {
  const MatmulParams& w = operation.params();
  Require(!w.epilogue.formula, "a model's formula is checked by way of the model");
  const auto reader = [&](const char* name) {
    const Tensor* const tensor = inputs.contains(name) ? &inputs.at(name) : nullptr;
    return [tensor](size_t i) { return tensor == nullptr ? 0 : tensor->At(i); };
  };
  const auto bias = reader("bias");
  const auto residual = reader("residual");
  const auto scale = reader(w.dtype.has_blocks() ? "" : "scale");
  const double out_zero_point = reader("out_zero_point")(0);
  const bool may_flush = accuracy.has_rough_halves && w.dtype.result() == Element::kF16;
  const auto addend = [&](double value) {
    return Bounded{value, may_flush && std::abs(value) < kMinNormalHalf ? std::abs(value) : 0};
  };

  const Operand out = operation.Output();
  const size_t size = ElementCount(out.shape);
  Expected expected{Tensor::Zeros(out.element, out.shape), std::vector<float>(size)};
  for (size_t i = 0; i < size; ++i) {
    const size_t column = i % w.n;
    const Operands operands{addend(bias(column)), addend(residual(i)), scale(column),
                            out_zero_point};
    Bounded x = w.dtype.weight.is_scaled ? Scaled(sum_at(i), operands.scale) : sum_at(i);
    for (const EpilogueStep& step : w.epilogue.steps) {
      x = w.dtype.is_integer() ? ApplyToInteger(step, x.value, operands)
                               : Apply(step, x, operands, accuracy);
      // The reciprocal is rounded as well as the product, and so even a whole quotient may be off.
      if (UsesReciprocal(step, w.epilogue.is_strict, w.dtype) && !IsPowerOfTwo(step.constant))
        x.tolerance += 2 * kRoundoff * (std::abs(x.value) + x.tolerance);
    }
    expected.values.Set(i, x.value);
    // An infinity or a NaN must be matched.
    if (!std::isfinite(x.value)) continue;
    // The reference itself is rounded to go over the wire.
    if (out.element == Element::kF32) x = Rounded(x);
    if (out.element == Element::kF16)
      x.tolerance = HalfTolerance(x, expected.values.At(i), accuracy);
    expected.tolerances[i] = static_cast<float>(x.tolerance);
  }
  if (std::ranges::all_of(expected.tolerances, [](float t) { return t == 0; })) {
    expected.tolerances = {};
  }
  return expected;
}

}  // namespace tiletune
