// Operators whose results hang on shapes, and on no tensor's elements.

#include <algorithm>
#include <cmath>

#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

template <typename T>
Tensor ListOf(Element element, const std::vector<T>& values) {
  return {element, {std::ssize(values)}, std::string(BytesOf(values))};
}

Arrays Constant(Op& op) {
  if (const auto tensor = op.Find<SharedTensor>("value")) return {op.Make(**tensor)};
  if (const auto x = op.Find<Shape>("value_ints")) return {op.Make(ListOf(Element::kI64, *x))};
  if (const auto x = op.Find<std::vector<float>>("value_floats"))
    return {op.Make(ListOf(Element::kF32, *x))};
  if (const auto x = op.Find<int64_t>("value_int"))
    return {op.Make(ListOf(Element::kI64, Shape{*x})).As({})};
  if (const auto x = op.Find<float>("value_float"))
    return {op.Make(VectorOf(Element::kF32, {*x})).As({})};
  op.RefuseUnasked();
  throw InputError("it has no value");
}

Arrays ConstantOfShape(Op& op) {
  const std::optional<SharedTensor> given = op.Find<SharedTensor>("value");
  const Array value = op.Make(given ? **given : Tensor::Zeros(Element::kF32, {})).As({});
  return {op.Make(value.element, AllExtents(op, op.RequiredExtents("shape", 0)), value)};
}

Arrays ShapeOf(Op& op) {
  const int64_t rank = op[0].rank();
  const auto place = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int first = place(op.Int("start", 0));
  const int end = std::max(first, place(op.Int("end", rank)));
  return {Listed(op, Part(op[0].shape, first, end))};
}

Arrays CountElements(Op& op) { return {Listed(op, {op[0].size()}).As({})}; }

Arrays EyeLike(Op& op) {
  const Sizes& shape = op[0].shape;
  Expect(shape.size() == 2, "its input is not a matrix");
  const int64_t type = op.Int("dtype", 0);
  const int64_t k = std::clamp(op.Int("k", 0), -shape[0].high(), shape[1].high());
  return {op.Make(type == 0 ? op[0].element : ElementFor(type), shape,
                  [&](const Terms& at) { return Guarded(at[1] - at[0] - k, 1, 1, 0); })};
}

Size LengthOfRange(Op& op) {
  const auto wide = [&](size_t input) {
    const Term x = op[input].As({})({});
    return IsReal(x.element()) ? Cast(x, Element::kF64) : Cast(x, Element::kI64);
  };
  const Term span = wide(1) - wide(0);
  if (ValueOf(span) && ValueOf(wide(2))) {
    const Term rounded = IsReal(span.element()) ? op[1].As({})({}) - op[0].As({})({}) : span;
    const double steps = std::ceil(*ValueOf(rounded) / *ValueOf(wide(2)));
    Expect(steps <= kMaxModelElements, "it has a step of 0, or too many elements");
    return static_cast<int64_t>(std::max(steps, 0.0));
  }
  const std::optional<Size> step = op.KnownSize(op[2].As({}));
  const std::optional<Size> start = op.KnownSize(op[0].As({}));
  const std::optional<Size> end = op.KnownSize(op[1].As({}));
  if (start && end && step && step->is_fixed() && *step != 0)
    return Max(CeilDiv((*end - *start) * (*step > 0 ? 1 : -1), std::abs(step->fixed())), 0);
  const Term steps = Cast(span, Element::kF64) / Cast(wide(2), Element::kF64);
  return op.Measure(op.OwnDimName(), Max(-Apply(Function::kFloor, {-steps}), 0));
}

Arrays Range(Op& op) {
  op.Ignore("stash_type");  // Halves are worked out in floats in any case.
  const auto scalar = [&](size_t input) { return op[input].As({})({}); };
  return {op.Make(op[0].element, {LengthOfRange(op)},
                  [&](const Terms& at) { return scalar(0) + scalar(2) * at[0]; })};
}

}  // namespace

OperatorTable ConstantOperators() {
  return {{"Constant", Constant}, {"ConstantOfShape", ConstantOfShape},
          {"EyeLike", EyeLike},   {"Range", Discontinuous(Range)},
          {"Shape", ShapeOf},     {"Size", CountElements}};
}

}  // namespace tiletune::model
