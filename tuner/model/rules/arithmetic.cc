// Rewrites of arithmetic on reals.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "tuner/model/rules/rules.h"

namespace tiletune::model::rules {
namespace {

// The root's result, if it has the type and the shape of this tensor: a constant with one element
// can still add axes.
const Value* FloatsLike(const Rewriter& rewriter, const std::string& label) {
  const Value* x = rewriter.Find(rewriter[label]);
  const Value* result = rewriter.Find(rewriter.root().outputs[0]);
  const bool are_alike = x != nullptr && result != nullptr && x->shape == result->shape;
  return are_alike && x->element == Element::kF32 ? x : nullptr;
}

// How many it averages over, if they are the last ones and it keeps them. Otherwise 0.
int64_t CountLastAxes(const Rewriter& rewriter, const Node& mean, int64_t rank) {
  const Tensor* given = rewriter.ConstantInput(mean, 1);
  Shape axes = mean.Get("axes", Shape());
  if (given != nullptr && given->element == Element::kI64) axes = FromBytes<int64_t>(given->bytes);
  const auto is_late = [&](int64_t axis) {
    return (axis < 0 ? -axis : rank - axis) <= std::ssize(axes);
  };
  return mean.Get<int64_t>("keepdims", 1) != 0 && std::ranges::all_of(axes, is_late)
             ? std::ssize(axes)
             : 0;
}

}  // namespace

// A half's reciprocal would be too coarse unless it is exact.
bool MultiplyByReciprocal(Rewriter& rewriter) {
  const Tensor& divisor = rewriter.ConstantOf("divisor");
  if (!IsReal(divisor.element) || rewriter.graph().opset < 7) return false;
  const double least = divisor.element == Element::kF16   ? kMinNormalHalf
                       : divisor.element == Element::kF32 ? FLT_MIN
                                                          : DBL_MIN;
  const bool must_be_exact = rewriter.options().is_strict || divisor.element == Element::kF16 ||
                             rewriter.ReachesAThreshold(rewriter.root().outputs[0]);
  for (size_t i = 0; i < divisor.size(); ++i) {
    const double size = std::abs(1 / divisor.At(i));
    const bool is_normal = size >= least && size <= TraitsOf(divisor.element).highest;
    if (!is_normal || (must_be_exact && !IsPowerOfTwo(divisor.At(i)))) return false;
  }
  const auto reciprocal = [&](size_t i) { return 1 / divisor.At(i); };
  return rewriter.Replace(
      {"Mul", {rewriter["x"], rewriter.Add(Tabulate(divisor.element, divisor.shape, reciprocal))}});
}

bool MakeGelu(Rewriter& rewriter) {
  return FloatsLike(rewriter, "x") != nullptr && rewriter.graph().opset >= 9 &&
         rewriter.Replace({"Gelu", {rewriter["x"]}});
}

bool MakeLayerNorm(Rewriter& rewriter) {
  const Value* x = FloatsLike(rewriter, "x");
  if (x == nullptr || rewriter.ConstantOf("epsilon").size() != 1 || rewriter.graph().opset < 7)
    return false;
  const int64_t count = CountLastAxes(rewriter, rewriter.NodeOf("mean"), std::ssize(x->shape));
  if (count == 0 ||
      count != CountLastAxes(rewriter, rewriter.NodeOf("variance"), std::ssize(x->shape)))
    return false;
  const Sizes normalised(x->shape.end() - count, x->shape.end());
  if (normalised != Sizes(rewriter.ConstantOf("scale").shape) ||
      normalised != Sizes(rewriter.ConstantOf("bias").shape))
    return false;
  return rewriter.Replace(
      {"LayerNormalization",
       {rewriter["x"], rewriter["scale"], rewriter["bias"]},
       {},
       {{"axis", -count}, {"epsilon", static_cast<float>(rewriter.ConstantOf("epsilon").At(0))}}});
}

bool FoldBatchNorm(Rewriter& rewriter) {
  Node layer = rewriter.NodeOf("layer");
  const Value* x = FloatsLike(rewriter, "layer");
  const Tensor& weight = rewriter.ConstantOf("weight");
  if (x == nullptr || rewriter.CountReaders(rewriter["layer"]) > 1 || x->size() == 0 ||
      weight.size() == 0)
    return false;
  // A shape that is only the file's word has not been checked against the weight.
  if (x->As<Input>() != nullptr) return false;
  if (layer.type != "Conv") {
    if (x->shape.size() != 2 || weight.shape.size() != 2) return false;
    layer.type = "Gemm";
  }
  const auto channels = static_cast<size_t>(x->shape[1].high());
  layer.inputs.resize(3);
  if (layer.Get("beta", 1.F) == 0) layer.inputs[2].clear();  // Gemm then ignores it, even a NaN.
  const Tensor* bias = rewriter.ConstantInput(layer, 2);
  const bool is_by_channel = bias != nullptr && bias->size() == channels && !bias->shape.empty() &&
                             bias->shape.back() == x->shape[1];
  if (!layer.inputs[2].empty() && !is_by_channel) return false;

  std::vector<double> gains;
  for (size_t c = 0; c < channels; ++c) {
    const double variance =
        rewriter.ConstantOf("variance").At(c) + rewriter.root().Get("epsilon", 1e-5F);
    gains.push_back(rewriter.ConstantOf("scale").At(c) / std::sqrt(variance));
  }
  const bool has_channels_first = layer.type == "Conv" || layer.Get<int64_t>("transB", 0) != 0;
  const size_t stride = has_channels_first ? weight.size() / channels : 1;
  Tensor weights = Tabulate(weight.element, weight.shape,
                            [&](size_t i) { return weight.At(i) * gains[i / stride % channels]; });
  Tensor offsets = Tabulate(weight.element, {x->shape[1].high()}, [&](size_t c) {
    const double before = bias != nullptr ? bias->At(c) * layer.Get("beta", 1.F) : 0;
    return (before - rewriter.ConstantOf("mean").At(c)) * gains[c] +
           rewriter.ConstantOf("bias").At(c);
  });
  // An infinite weight would meet zeros in the data, or others of the opposite sign.
  if (!IsFinite(weights) || !IsFinite(offsets)) return false;
  layer.inputs[1] = rewriter.Add(std::move(weights));
  layer.inputs[2] = rewriter.Add(std::move(offsets));
  layer.attributes.erase("beta");
  layer.name = layer.Label();
  return rewriter.Replace(layer);
}

}  // namespace tiletune::model::rules
