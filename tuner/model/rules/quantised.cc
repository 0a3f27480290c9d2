// Rewrites that take a layer between DequantizeLinear and QuantizeLinear nodes into 8 bits.

#include <cmath>

#include "tuner/model/onnx/onnx_file.h"
#include "tuner/model/operators/products.h"
#include "tuner/model/rules/rules.h"

namespace tiletune::model::rules {
namespace {

// To round a bias may move the result by this share of its step.
constexpr double kMaxBiasError = 1.0 / 64;
// The inputs of a DequantizeLinear.
struct Bytes {
  std::string values;
  std::string scale;
  // May be empty.
  std::string zero_point;
  Element element;
  Shape shape;
  const Tensor* scales;
};

// They must have one scale, or one for each slice along `axis`, which counts from the end if
// negative.
std::optional<Bytes> BytesOf(const Rewriter& rewriter, const std::string& label,
                             std::optional<int64_t> axis) {
  const Node& node = rewriter.NodeOf(label);
  const Value* values = rewriter.Find(node.inputs[0]);
  const Tensor* scales = rewriter.ConstantInput(node, 1);
  const Value* reals = rewriter.Find(rewriter[label]);
  if (values == nullptr || reals == nullptr || reals->element != Element::kF32 ||
      values->shape.size() < 2)
    return std::nullopt;
  const int64_t rank = std::ssize(values->shape);
  const bool is_along_axis =
      axis && scales->shape.size() == 1 && (node.Get<int64_t>("axis", 1) - *axis) % rank == 0;
  if (!IsByte(values->element) || scales->element != Element::kF32 || scales->shape.size() > 1 ||
      (scales->size() != 1 && !is_along_axis))
    return std::nullopt;
  return Bytes{node.inputs[0],  node.inputs[1],       node.HasInput(2) ? node.inputs[2] : "",
               values->element, values->shape.high(), scales};
}

// Of a convolution with this weight.
int64_t DepthOf(const Bytes& weight) { return ElementCount(Part(weight.shape, 1)); }

bool SumsFit(int64_t depth) { return RoomForBias(depth) >= 0; }

// What a sum of 1 stands for, in each column or in all.
Tensor ScaleOfSums(const Bytes& data, const Bytes& weight, const Shape& trailing = {}) {
  const Shape shape = Joined({ElementCount(weight.scales->shape)}, trailing);
  return Tabulate(Element::kF32, shape,
                  [&](size_t i) { return data.scales->At(0) * weight.scales->At(i); });
}

// In units of the sums, with one for each of its columns.
std::optional<Tensor> WholeBias(const Tensor* bias, const Tensor& scale, double step,
                                int64_t depth) {
  if (bias == nullptr || bias->shape.empty() ||
      static_cast<size_t>(bias->shape.back()) != bias->size())
    return std::nullopt;
  if (scale.size() != 1 && scale.size() != bias->size()) return std::nullopt;
  bool fits = true;
  Tensor whole = Tabulate(Element::kI32, bias->shape, [&](size_t i) {
    const double unit = scale.At(i % scale.size());
    const double units = std::rint(bias->At(i) / unit);
    fits = fits && std::abs(units) <= static_cast<double>(RoomForBias(depth)) &&
           std::abs(units * unit - bias->At(i)) <= kMaxBiasError * step;
    return units;
  });
  return fits ? std::optional(std::move(whole)) : std::nullopt;
}

// Whether the root quantises to bytes, with one positive step.
bool HasPlainStep(const Rewriter& rewriter) {
  const Tensor& step = rewriter.ConstantOf("step");
  const Tensor& zero = rewriter.ConstantOf("zero");
  return step.size() == 1 && step.element == Element::kF32 && step.At(0) > 0 && zero.size() == 1 &&
         IsByte(zero.element);
}

// The integer sums as reals.
Node Scaled(Rewriter& rewriter, const std::string& sums, Tensor scale) {
  const Node cast{"Cast", {sums}, {}, {{"to", int64_t{OnnxTypeOf(Element::kF32)}}}};
  return {"Mul", {rewriter.Add(cast), rewriter.Add(std::move(scale))}};
}

// The root becomes the sums as reals, plus any bias.
bool ReplaceByScaledSums(Rewriter& rewriter, Node sums, Tensor scale, const std::string& bias) {
  while (sums.inputs.back().empty()) sums.inputs.pop_back();
  const Node scaled = Scaled(rewriter, rewriter.Add(sums), std::move(scale));
  return rewriter.Replace(bias.empty() ? scaled : Node{"Add", {rewriter.Add(scaled), bias}});
}

// So that no byte overflows as a real, nor becomes a denormal.
bool IsOrdinary(double scale) { return scale > 0x1p-100 && scale < 0x1p100; }

// Whether the root's step can divide these instead of the tensor "real", which it quantises.
bool CanFoldStep(const Rewriter& rewriter, const Tensor& reals) {
  const double step = HasPlainStep(rewriter) ? rewriter.ConstantOf("step").At(0) : 1;
  for (size_t i = 0; i < reals.size(); ++i) {
    if (reals.At(i) != 0 && !IsOrdinary(std::abs(reals.At(i)) / step)) return false;
  }
  return step != 1 && IsOrdinary(step) && reals.element == Element::kF32 &&
         rewriter.CountReaders(rewriter["real"]) == 1;
}

std::string InSteps(Rewriter& rewriter, const Tensor& reals) {
  const double step = rewriter.ConstantOf("step").At(0);
  return rewriter.Add(
      Tabulate(Element::kF32, reals.shape, [&](size_t i) { return reals.At(i) / step; }));
}

// The root becomes one that quantises with a step of 1.
bool ReplaceByRounding(Rewriter& rewriter, const Node& in_steps) {
  const Tensor one =
      Tabulate(Element::kF32, rewriter.ConstantOf("step").shape, [](size_t) { return 1; });
  return rewriter.Replace(
      {"QuantizeLinear", {rewriter.Add(in_steps), rewriter.Add(one), rewriter["zero"]}});
}

}  // namespace

// Saturating does the same, where the bounds lie at or beyond the ends of the range.
bool DropClampBeforeQuantising(Rewriter& rewriter) {
  if (!HasPlainStep(rewriter)) return false;
  const Node& clamp = rewriter.NodeOf("clamp");
  const auto quantised_bound = [&](const char* name, size_t input, float usual) {
    const Tensor* given = rewriter.ConstantInput(clamp, input);
    const bool is_known = given != nullptr && given->size() == 1;
    const double bound = is_known                ? given->At(0)
                         : clamp.HasInput(input) ? NAN
                                                 : clamp.Get(name, usual);
    return std::rint(static_cast<float>(bound / rewriter.ConstantOf("step").At(0))) +
           rewriter.ConstantOf("zero").At(0);
  };
  const ElementTraits& range = TraitsOf(rewriter.ConstantOf("zero").element);
  const bool is_idle =
      quantised_bound("min", 1, clamp.type == "Relu" ? 0 : -INFINITY) <= range.lowest &&
      quantised_bound("max", 2, INFINITY) >= range.highest;
  Node quantise = rewriter.root();
  quantise.inputs[0] = rewriter["x"];
  return is_idle && rewriter.Replace(quantise);
}

bool MakeQuantisedConv(Rewriter& rewriter) {
  const Node& conv = rewriter.NodeOf("conv");
  const std::optional<Bytes> data = BytesOf(rewriter, "data", std::nullopt);
  const std::optional<Bytes> weight = BytesOf(rewriter, "weight", 0);
  if (!data || !weight || !HasPlainStep(rewriter) || rewriter.CountReaders(rewriter["conv"]) > 1)
    return false;
  // ONNX Runtime has no QLinearConv of signed data with unsigned weights.
  const bool has_usual_types = data->element == Element::kU8 || weight->element == Element::kI8;
  if (!has_usual_types || !SumsFit(DepthOf(*weight))) return false;
  std::optional<Tensor> bias =
      WholeBias(rewriter.ConstantInput(conv, 2), ScaleOfSums(*data, *weight),
                rewriter.ConstantOf("step").At(0), DepthOf(*weight));
  if ((conv.HasInput(2) && !bias) || rewriter.ConstantOf("zero").element != data->element)
    return false;
  const auto zero_point = [&](const Bytes& x) {
    return x.zero_point.empty() ? rewriter.Add(Tensor::Zeros(x.element, x.scales->shape))
                                : x.zero_point;
  };
  Node quantised{"QLinearConv",
                 {data->values, data->scale, zero_point(*data), weight->values, weight->scale,
                  zero_point(*weight), rewriter["step"], rewriter["zero"]},
                 {},
                 conv.attributes};
  if (bias) quantised.inputs.push_back(rewriter.Add(*std::move(bias)));
  return rewriter.Replace(quantised);
}

// ONNX Runtime has only one zero point for a ConvInteger's weight.
bool MakeIntegerConv(Rewriter& rewriter) {
  const Node& conv = rewriter.root();
  const std::optional<Bytes> data = BytesOf(rewriter, "data", std::nullopt);
  std::optional<Bytes> weight = BytesOf(rewriter, "weight", 0);
  const Tensor* bias = rewriter.ConstantInput(conv, 2);
  if (!data || !weight || (conv.HasInput(2) && bias == nullptr)) return false;
  if (!SumsFit(DepthOf(*weight))) return false;
  if (!weight->zero_point.empty() && weight->scales->size() > 1) {
    const Tensor* points = rewriter.graph().Constant(weight->zero_point);
    if (points == nullptr || points->bytes.find_first_not_of(points->bytes[0]) != std::string::npos)
      return false;
    weight->zero_point = rewriter.Add(Tensor{points->element, {}, points->bytes.substr(0, 1)});
  }
  const Shape trailing(weight->shape.size() - 2, 1);
  const Shape by_channel = Joined({bias != nullptr ? ElementCount(bias->shape) : 1}, trailing);
  return ReplaceByScaledSums(
      rewriter,
      {"ConvInteger",
       {data->values, weight->values, data->zero_point, weight->zero_point},
       {},
       conv.attributes},
      ScaleOfSums(*data, *weight, trailing),
      bias != nullptr ? rewriter.Add(Tensor{bias->element, by_channel, bias->bytes}) : "");
}

bool MakeIntegerMatMul(Rewriter& rewriter) {
  const Node& layer = rewriter.root();
  const bool is_turned = layer.Get<int64_t>("transB", 0) != 0;
  const std::optional<Bytes> data = BytesOf(rewriter, "data", std::nullopt);
  const std::optional<Bytes> weight = BytesOf(rewriter, "weight", is_turned ? 0 : -1);
  const bool is_plain = layer.Get<int64_t>("transA", 0) == 0 && layer.Get("alpha", 1.F) == 1 &&
                        layer.Get("beta", 1.F) == 1;
  if (!data || !weight || !is_plain || (weight->shape.size() > 2 && weight->scales->size() > 1))
    return false;
  if (!SumsFit(data->shape.back())) return false;
  const std::string columns =
      is_turned ? rewriter.Add(Node{"Transpose", {weight->values}}) : weight->values;
  return ReplaceByScaledSums(
      rewriter, {"MatMulInteger", {data->values, columns, data->zero_point, weight->zero_point}},
      ScaleOfSums(*data, *weight), layer.HasInput(2) ? layer.inputs[2] : "");
}

// The bias joins the integer sums, and the step their scale. That is the form of the `requant`
// step.
bool RequantiseSums(Rewriter& rewriter) {
  const Tensor& scale = rewriter.ConstantOf("scale");
  const double step = HasPlainStep(rewriter) ? rewriter.ConstantOf("step").At(0) : 0;
  if (step == 0 || scale.element != Element::kF32 || scale.shape.size() > 1 ||
      (step == 1 && !rewriter.Has("bias")))
    return false;
  std::string sums = rewriter["sums"];
  if (rewriter.Has("bias")) {
    const Value* data = rewriter.Find(rewriter.NodeOf("sums").inputs[0]);
    if (data == nullptr) return false;
    std::optional<Tensor> bias =
        WholeBias(&rewriter.ConstantOf("bias"), scale, step, data->shape.back().high());
    if (!bias) return false;
    sums = rewriter.Add(Node{"Add", {sums, rewriter.Add(*std::move(bias))}});
  }
  const auto in_steps = [&](size_t i) { return scale.At(i) / step; };
  return ReplaceByRounding(rewriter,
                           Scaled(rewriter, sums, Tabulate(Element::kF32, scale.shape, in_steps)));
}

// The largest byte stands for the largest real. A dilated window might hold nothing but padding.
bool PoolBytes(Rewriter& rewriter) {
  constexpr int kFirstOpsetWithBytes = 12;
  Node pool = rewriter.root();
  const std::optional<Bytes> data = BytesOf(rewriter, "data", std::nullopt);
  if (!data || !IsOrdinary(data->scales->At(0)) || pool.outputs.size() > 1 ||
      rewriter.graph().opset < kFirstOpsetWithBytes ||
      ElementCount(pool.Get("dilations", Shape())) > 1)
    return false;
  Node dequantise = rewriter.NodeOf("data");
  dequantise.inputs[0] = rewriter.Add(Node{"MaxPool", {data->values}, {}, pool.attributes});
  return rewriter.Replace({dequantise.type, dequantise.inputs});
}

bool KeepBytes(Rewriter& rewriter) {
  const std::optional<Bytes> data = BytesOf(rewriter, "data", std::nullopt);
  if (!data || !HasPlainStep(rewriter)) return false;
  const Tensor& zero = rewriter.ConstantOf("zero");
  const Tensor* own_zero = rewriter.ConstantInput(rewriter.NodeOf("data"), 2);
  const double scale = data->scales->At(0);
  return own_zero != nullptr && own_zero->element == zero.element &&
         own_zero->bytes == zero.bytes && IsOrdinary(scale) &&
         scale == rewriter.ConstantOf("step").At(0) && rewriter.Replace(data->values);
}

bool FoldStepIntoSums(Rewriter& rewriter) {
  const bool has_bias = rewriter.Has("bias");
  if (!CanFoldStep(rewriter, rewriter.ConstantOf("scale")) ||
      (has_bias && !CanFoldStep(rewriter, rewriter.ConstantOf("bias"))))
    return false;
  const Node scaled{"Mul", {rewriter["sums"], InSteps(rewriter, rewriter.ConstantOf("scale"))}};
  if (!has_bias) return ReplaceByRounding(rewriter, scaled);
  return ReplaceByRounding(
      rewriter, {"Add", {rewriter.Add(scaled), InSteps(rewriter, rewriter.ConstantOf("bias"))}});
}

// It saves a division for each element, as ONNX Runtime's QLinearAdd and QLinearMul do.
bool FoldStepIntoOperands(Rewriter& rewriter) {
  const std::optional<Bytes> a = BytesOf(rewriter, "data", std::nullopt);
  const std::optional<Bytes> b = BytesOf(rewriter, "weight", std::nullopt);
  if (!a || !b || !CanFoldStep(rewriter, *a->scales) || !CanFoldStep(rewriter, *b->scales))
    return false;
  const auto rescaled = [&](const Bytes& x) {
    Node dequantise{"DequantizeLinear", {x.values, InSteps(rewriter, *x.scales)}};
    if (!x.zero_point.empty()) dequantise.inputs.push_back(x.zero_point);
    return rewriter.Add(dequantise);
  };
  const std::string& type = rewriter.NodeOf("real").type;
  return ReplaceByRounding(
      rewriter, {type, {rescaled(*a), type == "Mul" ? rewriter["weight"] : rescaled(*b)}});
}

}  // namespace tiletune::model::rules
