#include "tuner/model/onnx/spelled_out.h"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace tiletune::model {
namespace {

Node Scalar(const std::string& name, double value) {
  const Tensor tensor = Tabulate(Element::kF32, {}, [&](size_t) { return value; });
  return {"Constant", {}, {name}, {{"value", std::make_shared<const Tensor>(tensor)}}};
}

SpelledOut Gelu() {
  return {"Gelu",
          {"x"},
          {Scalar("root_two", std::numbers::sqrt2),
           Scalar("one", 1),
           Scalar("half", 0.5),
           {"Div", {"x", "root_two"}, {"scaled"}},
           {"Erf", {"scaled"}, {"erf"}},
           {"Add", {"erf", "one"}, {"gate"}},
           {"Mul", {"x", "gate"}, {"gated"}},
           {"Mul", {"gated", "half"}, {"y"}}}};
}

SpelledOut LayerNorm(int64_t axis, float epsilon) {
  std::vector<int64_t> axes(-axis);
  std::iota(axes.begin(), axes.end(), axis);
  std::string name = fmt::format("LayerNorm_{}_{:e}", -axis, epsilon);
  std::ranges::replace_if(name, [](char c) { return c == '.' || c == '-' || c == '+'; }, '_');
  return {name,
          {"x", "scale", "bias"},
          {Scalar("two", 2),
           Scalar("epsilon", epsilon),
           {"ReduceMean", {"x"}, {"mean"}, {{"axes", axes}}},
           {"Sub", {"x", "mean"}, {"centred"}},
           {"Pow", {"centred", "two"}, {"square"}},
           {"ReduceMean", {"square"}, {"variance"}, {{"axes", axes}}},
           {"Add", {"variance", "epsilon"}, {"floored"}},
           {"Sqrt", {"floored"}, {"deviation"}},
           {"Div", {"centred", "deviation"}, {"normal"}},
           {"Mul", {"normal", "scale"}, {"scaled"}},
           {"Add", {"scaled", "bias"}, {"y"}}}};
}

}  // namespace

std::optional<SpelledOut> SpellOut(const Node& node, int opset) {
  if (node.other_fields) return std::nullopt;  // The file had it so, and its runtime knows it.
  if (node.type == "Gelu" && opset < 20 && node.attributes.empty()) return Gelu();
  const auto axis = node.Get<int64_t>("axis", -1);
  const bool is_usual = node.inputs.size() == 3 && node.outputs.size() == 1 && axis < 0 &&
                        axis >= -static_cast<int64_t>(kMaxModelRank);
  if (node.type == "LayerNormalization" && opset < 17 && is_usual)
    return LayerNorm(axis, node.Get("epsilon", 1e-5F));
  return std::nullopt;
}

}  // namespace tiletune::model
