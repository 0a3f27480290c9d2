// What ONNX Runtime's quantiser saves. Most are a plain operator between DequantizeLinear and
// QuantizeLinear, with a scale and a zero point after each tensor.

#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

Array Reals(Op& op, size_t input) {
  return op.Call("DequantizeLinear", {op[input], op[input + 1], op.Optional(input + 2)});
}

// With no zero point, the bytes are of the kind that `like` has.
Array Bytes(Op& op, const Array& reals, size_t scale, size_t like) {
  const Array zero_point = op.Has(scale + 1) ? op[scale + 1] : Filled(op, op[like].element, {}, 0);
  return op.Call("QuantizeLinear", {reals, op[scale], zero_point});
}

Array WithChannelsFirst(Op& op, const Array& x, bool are_last,
                        const std::function<Array(const Array&)>& layer) {
  if (!are_last) return layer(x);
  const int last = ToAxis(-1, x.rank());
  return Moved(op, layer(Moved(op, x, last, ToAxis(1, x.rank()))), 1, last);
}

auto OfOne(const std::string& type) {
  return [=](Op& op) -> Arrays {
    const auto layer = [&](const Array& x) { return op.Forward(type, {x})[0]; };
    return {Bytes(op, WithChannelsFirst(op, Reals(op, 0), op.Flag("channels_last"), layer), 3, 0)};
  };
}

auto OfTwo(const std::string& type) {
  return
      [=](Op& op) { return Arrays{Bytes(op, op.Call(type, {Reals(op, 0), Reals(op, 3)}), 6, 0)}; };
}

Arrays QLinearConcat(Op& op) {
  Inputs parts;
  for (size_t input = 2; input < op.input_count(); input += 3) parts.emplace_back(Reals(op, input));
  return {Bytes(op, op.Forward("Concat", parts)[0], 0, 2)};
}

// It says which opset's Softmax it is.
Arrays QLinearSoftmax(Op& op) {
  const Array x = Reals(op, 0);
  Sizes shape = Around(x.shape, ToAxis(op.Int("axis", -1), x.rank()));
  if (op.Int("opset") < 13) shape = {shape[0], shape[1] * shape[2]};
  return {Bytes(op, op.Call("Softmax", {x.As(shape)}, {{"axis", int64_t{1}}}).As(x.shape), 3, 0)};
}

Arrays QLinearWhere(Op& op) {
  return {Bytes(op, op.Call("Where", {op[0], Reals(op, 1), Reals(op, 4)}), 7, 1)};
}

Arrays QLinearConvOfLayout(Op& op) {
  return {WithChannelsFirst(op, op[0], op.Flag("channels_last"), [&](const Array& x) {
    Inputs inputs = {x};
    while (inputs.size() < op.input_count()) inputs.push_back(op.Optional(inputs.size()));
    return op.Forward("QLinearConv", inputs)[0];
  })};
}

Arrays NhwcMaxPool(Op& op) {
  return {WithChannelsFirst(op, op[0], true,
                            [&](const Array& x) { return op.Forward("MaxPool", {x})[0]; })};
}

// Integer sums as reals.
Array Scaled(Op& op, const Array& sums, const Array& scale) {
  ExpectBroadcastsTo(op, scale, sums.shape);
  return op.Make(scale.element, sums.shape,
                 [&](const Terms& at) { return Cast(sums(at), Element::kF32) * scale(at); });
}

// With no scale for its result, it gives floats.
Arrays QGemm(Op& op) {
  const auto matrix = [&](size_t input, const char* is_transposed) {
    Expect(op[input].rank() == 2, "input {} is not a matrix", input);
    return op.Flag(is_transposed) ? Moved(op, op[input], 0, 1) : op[input];
  };
  const Array product = op.Call(
      "MatMulInteger", {matrix(0, "transA"), matrix(3, "transB"), op.Optional(2), op.Optional(5)});
  const Array sums = Plus(op, product, 6);
  const Array scale = op.Make(op[4].shape, [&](const Terms& at) {
    const Term of_sums = op[1].As({})({}) * op[4](at) * Like(op[4](at), op.Real("alpha", 1));
    return op.Has(7) ? of_sums / op[7].As({})({}) : of_sums;
  });
  const Array reals = Scaled(op, sums, scale);
  if (!op.Has(7)) return {reals};
  return {op.Call("QuantizeLinear", {reals, Filled(op, Element::kF32, {}, 1),
                                     op.Has(8) ? op[8] : Filled(op, op[0].element, {}, 0)})};
}

Arrays MatMulIntegerToFloat(Op& op) {
  const Array sums = op.Call("MatMulInteger", {op[0], op[1], op.Optional(4), op.Optional(5)});
  const Array reals =
      Scaled(op, sums, op.Call("Mul", {op[2].size() == 1 ? op[2].As({}) : op[2], op[3]}));
  return {Plus(op, reals, 6)};
}

Arrays DynamicQuantizeMatMul(Op& op) {
  const Arrays data = op.Forward("DynamicQuantizeLinear", {op[0]});
  return op.Forward("com.microsoft::MatMulIntegerToFloat",
                    {data[0], op[1], data[1], op[2], data[2], op.Optional(3), op.Optional(4)});
}

}  // namespace

OperatorTable QLinearOperators() {
  const auto same_as = [](const char* type) {
    return [=](Op& op) { return FindOperator(type).lower(op); };
  };
  return {{"com.microsoft::DequantizeLinear", TakingNibbles(same_as("DequantizeLinear"))},
          {"com.microsoft::DynamicQuantizeMatMul", Discontinuous(DynamicQuantizeMatMul)},
          {"com.microsoft::MatMulIntegerToFloat", MatMulIntegerToFloat},
          {"com.microsoft::NhwcMaxPool", NhwcMaxPool},
          {"com.microsoft::QGemm", Discontinuous(QGemm)},
          {"com.microsoft::QLinearAdd", Discontinuous(OfTwo("Add"))},
          {"com.microsoft::QLinearAveragePool", Discontinuous(OfOne("AveragePool"))},
          {"com.microsoft::QLinearConcat", Discontinuous(QLinearConcat)},
          {"com.microsoft::QLinearConv", Discontinuous(QLinearConvOfLayout)},
          {"com.microsoft::QLinearGlobalAveragePool", Discontinuous(OfOne("GlobalAveragePool"))},
          {"com.microsoft::QLinearLeakyRelu", Discontinuous(OfOne("LeakyRelu"))},
          {"com.microsoft::QLinearMul", Discontinuous(OfTwo("Mul"))},
          {"com.microsoft::QLinearSigmoid", Discontinuous(OfOne("Sigmoid"))},
          {"com.microsoft::QLinearSoftmax", Discontinuous(QLinearSoftmax)},
          {"com.microsoft::QLinearWhere", Discontinuous(QLinearWhere)},
          {"com.microsoft::QuantizeLinear", Discontinuous(same_as("QuantizeLinear"))}};
}

}  // namespace tiletune::model
