// Operators whose results are known before the model runs.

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
  return {op.Make(value.element, op.RequiredInts("shape", 0), value)};
}

Arrays ShapeOf(Op& op) {
  const int64_t rank = op[0].rank();
  const auto place = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int first = place(op.Int("start", 0));
  const int end = std::max(first, place(op.Int("end", rank)));
  return {op.Make(ListOf(Element::kI64, Part(op[0].shape, first, end)))};
}

Arrays Size(Op& op) { return {op.Make(ListOf(Element::kI64, Shape{op[0].size()})).As({})}; }

Arrays EyeLike(Op& op) {
  const Shape& shape = op[0].shape;
  Expect(shape.size() == 2, "its input is not a matrix");
  const int64_t type = op.Int("dtype", 0);
  const int64_t k = std::clamp(op.Int("k", 0), -shape[0], shape[1]);
  return {op.Make(type == 0 ? op[0].element : ElementFor(type), shape,
                  [&](const Terms& at) { return Guarded(at[1] - at[0] - k, 1, 1, 0); })};
}

Arrays Range(Op& op) {
  op.Ignore("stash_type");  // Halves are worked out in floats in any case.
  const auto scalar = [&](size_t input) { return op[input].As({})({}); };
  for (size_t input = 0; input < 3; ++input) op.Known(input);
  const auto wide = [&](size_t input) {
    return IsReal(op[input].element) ? scalar(input) : Cast(scalar(input), Element::kI64);
  };
  const double steps = std::ceil(ValueOf(wide(1) - wide(0)).value() / ValueOf(wide(2)).value());
  Expect(steps <= kMaxModelElements, "it has a step of 0, or too many elements");
  return {op.Make(op[0].element, {static_cast<int64_t>(std::max(steps, 0.0))},
                  [&](const Terms& at) { return scalar(0) + scalar(2) * at[0]; })};
}

}  // namespace

OperatorTable ConstantOperators() {
  return {{"Constant", Constant}, {"ConstantOfShape", ConstantOfShape},
          {"EyeLike", EyeLike},   {"Range", Discontinuous(Range)},
          {"Shape", ShapeOf},     {"Size", Size}};
}

}  // namespace tiletune::model
