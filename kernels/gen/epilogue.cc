#include "kernels/gen/epilogue.h"

#include "common/error.h"
#include "kernels/gen/activations.h"

namespace tiletune {
namespace {

using ir::Expr;

// Clamping comes first, since only small values can be rounded.
Expr Requantise(ir::Builder& b, const Expr& sums, const Expr& scale, const Expr& zero_point,
                Element out) {
  const int lanes = sums.type().lanes;
  const auto less_zero_point = [&](double limit) {
    const Expr zero = Cast(zero_point, ir::Scalar::kF32);
    return Broadcast(ir::Splat(static_cast<float>(limit), 1) - zero, lanes);
  };
  const Expr scaled = b.Let("scaled", Cast(sums, ir::Scalar::kF32) * scale);
  const Expr floored = b.Let("floored", Max(scaled, less_zero_point(TraitsOf(out).lowest)));
  return Round(Min(floored, less_zero_point(TraitsOf(out).highest))) + Broadcast(zero_point, lanes);
}

// For the steps that have no operand.
Expr ApplyFunction(ir::Builder& b, const EpilogueStep& step, const Expr& x) {
  const auto splat = [&](float value) { return ir::Splat(value, x.type().lanes); };
  switch (step.kind) {
    case StepKind::kBias:
    case StepKind::kResidual:
    case StepKind::kRequant: break;
    case StepKind::kRelu: return Max(x, ir::Splat(0, x.type()));
    case StepKind::kRelu6: return Min(Max(x, splat(0)), splat(6));
    case StepKind::kGelu: return Gelu(b, x);
    case StepKind::kSilu: return Silu(b, x);
    case StepKind::kSigmoid: return Sigmoid(b, x);
    case StepKind::kTanh: return Tanh(b, x);
    case StepKind::kMul: return x * splat(step.constant);
    case StepKind::kDiv: return x / splat(step.constant);
  }
  ReportBug("the step needs its operand");
}

}  // namespace

ir::Scalar WholeSumType(const Workload& w) {
  return w.dtype.is_integer() ? ir::Scalar::kI32 : ir::Scalar::kF32;
}

bool SumsFitOutput(const Workload& w) { return ir::ScalarOf(OutputElement(w)) == WholeSumType(w); }

Temporary PartialSums(const Workload& w) {
  return {"partial_sums", w.batch * w.m * w.n * SizeOf(WholeSumType(w))};
}

EpilogueWriter::EpilogueWriter(ir::Builder& b, const Workload& workload) : w_(workload) {
  for (const Operand& input : Inputs(w_)) {
    if (input.name == "data" || input.name == "weight") continue;
    const ir::Address start = b.Bind(input.name, ir::ScalarOf(input.element));
    operands_.emplace(input.name, start);
    if (input.name == kDataZeroPoint) data_zero_point_ = b.Let(input.name, LoadVector(start, 1, 1));
    if (input.name == kOutZeroPoint)
      out_zero_point_ = b.Let(input.name, Cast(LoadVector(start, 1, 1), ir::Scalar::kI32));
  }
}

bool EpilogueWriter::is_empty() const {
  return w_.epilogue.empty() && !w_.dtype.has_weight_scale() && SumsFitOutput(w_);
}

Expr EpilogueWriter::Apply(ir::Builder& b, Expr x, const Reader& by_column,
                           const Reader& by_element) const {
  const Element out = OutputElement(w_);
  if (w_.dtype.has_weight_scale()) x = x * by_column(operands_.at("scale"));
  for (const EpilogueStep& step : w_.epilogue) {
    x = b.Let(fmt::format("before_{}", Name(step.kind)), x);
    if (step.kind == StepKind::kBias) {
      x = x + by_column(operands_.at("bias"));
    } else if (step.kind == StepKind::kResidual) {
      x = x + by_element(operands_.at("residual"));
    } else if (step.kind == StepKind::kRequant) {
      x = Requantise(b, x, by_column(operands_.at("scale")), *out_zero_point_, out);
    } else if (UsesReciprocal(w_, step)) {
      x = x * ir::Splat(1 / step.constant, x.type().lanes);
    } else {
      x = ApplyFunction(b, step, x);
    }
  }
  return x;
}

Expr LoadWhole(const ir::Address& from, int lanes, int live) {
  const Expr values = LoadVector(from, lanes, live);
  return IsReal(values.type().scalar) ? Cast(values, ir::Scalar::kF32) : values;
}

}  // namespace tiletune
