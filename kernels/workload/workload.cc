#include "kernels/workload/workload.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"

namespace tiletune {
namespace {

constexpr double kMaxElements = 0x1p40;

Shape Batched(const Workload& workload, Shape shape) {
  if (workload.batch != 1) shape.insert(shape.begin(), workload.batch);
  return shape;
}

Shape DataShape(const Workload& w) {
  if (!w.window) return {w.m, w.k};
  return {w.window->images, w.window->down.extent, w.window->across.extent, w.window->channels};
}

Shape WeightShape(const Workload& w) {
  if (w.window) return {w.n, w.window->down.taps, w.window->across.taps, w.window->channels};
  return w.layout == Layout::kNK ? Shape{w.n, w.k} : Shape{w.k, w.n};
}

Shape OutputShape(const Workload& w) {
  if (!w.window) return {w.m, w.n};
  return {w.window->images, w.window->down.Stops(), w.window->across.Stops(), w.n};
}

}  // namespace

Workload WithWindow(Workload w, const Window& window) {
  w.m = window.images * window.down.Stops() * window.across.Stops();
  w.k = window.down.taps * window.across.taps * window.channels;
  w.window = window;
  return w;
}

Workload WithStrictMath(Workload w) {
  w.is_strict = w.is_strict || std::ranges::any_of(w.epilogue, [&](const EpilogueStep& step) {
                  return UsesReciprocal(w, step) && !IsPowerOfTwo(step.constant);
                });
  return w;
}

// The reciprocal of a step's constant is always normal. A half is a result that is rounded.
bool UsesReciprocal(const Workload& w, const EpilogueStep& step) {
  return step.kind == StepKind::kDiv &&
         (IsPowerOfTwo(step.constant) || (!w.is_strict && OutputElement(w) == Element::kF32));
}

void CheckLimits(const Workload& w) {
  CheckSuits(w.epilogue, w.dtype);
  if (w.dtype.is_integer() && w.k > kMaxIntegerDepth) {
    throw InputError(
        "k={} could overflow the int32 sums of dtype={}; cut it into parts of at most {}", w.k,
        w.dtype.name, kMaxIntegerDepth);
  }
  const auto elements = [&](int64_t rows, int64_t columns) {
    return static_cast<double>(w.batch) * static_cast<double>(rows * columns);
  };
  const double largest =
      std::max({w.m, w.n, w.k, w.batch}) > kMaxExtent
          ? HUGE_VAL
          : std::max({elements(w.m, w.k), elements(w.n, w.k), elements(w.m, w.n)});
  if (largest > kMaxElements) {
    throw InputError(
        "{} has a tensor of {:.2g} values, beyond any device's memory; use a smaller shape",
        Spell(w), largest);
  }
}

double Flops(const Workload& w) {
  return 2 * static_cast<double>(w.batch * w.m * w.n) * static_cast<double>(w.k);
}

std::vector<Operand> Inputs(const Workload& w) {
  const DType& dtype = w.dtype;
  std::vector<Operand> inputs = {{"data", dtype.data, Batched(w, DataShape(w))},
                                 {"weight", dtype.weight, Batched(w, WeightShape(w))}};
  const Operand scale{"scale", Element::kF32, {w.n}};
  if (dtype.is_integer()) inputs.push_back({kDataZeroPoint, dtype.data});
  if (dtype.has_weight_scale()) inputs.push_back(scale);
  for (const EpilogueStep& step : w.epilogue) {
    if (step.kind == StepKind::kBias) inputs.push_back({"bias", dtype.result(), {w.n}});
    if (step.kind == StepKind::kResidual)
      inputs.push_back({"residual", dtype.result(), Output(w).shape});
    if (step.kind == StepKind::kRequant)
      inputs.insert(inputs.end(), {scale, {kOutZeroPoint, dtype.data}});
  }
  return inputs;
}

Operand Output(const Workload& w) { return {"out", OutputElement(w), Batched(w, OutputShape(w))}; }

Element OutputElement(const Workload& w) {
  const bool is_requantised = !w.epilogue.empty() && w.epilogue.back().kind == StepKind::kRequant;
  return is_requantised ? w.dtype.data : w.dtype.result();
}

double TensorBytes(const Workload& w) {
  int64_t bytes = Output(w).bytes();
  for (const Operand& input : Inputs(w)) bytes += input.bytes();
  return static_cast<double>(bytes);
}

}  // namespace tiletune
