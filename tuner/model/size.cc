#include "tuner/model/size.h"

#include <algorithm>
#include <array>
#include <set>

namespace tiletune::model {
namespace {

// The length of each of a product's sums, or nothing if its shapes are not known.
std::optional<Size> DepthOf(const Node& node, const Lowered& lowered) {
  const size_t weight_input = node.type.starts_with("QLinear") ? 3 : 1;
  const bool is_conv = node.type.find("Conv") != std::string::npos;
  const Value* operand = weight_input < node.inputs.size()
                             ? lowered.Find(node.inputs[is_conv ? weight_input : 0])
                             : nullptr;
  if (operand == nullptr || operand->shape.empty() || lowered.Find(node.outputs[0]) == nullptr)
    return std::nullopt;
  if (is_conv) return ElementCount(Sizes(operand->shape.begin() + 1, operand->shape.end()));
  const bool is_turned = node.Get<int64_t>("transA", 0) != 0 && operand->shape.size() > 1;
  return operand->shape.rbegin()[is_turned ? 1 : 0];
}

void CountNodesAndParameters(const OnnxGraph& graph, ModelSize& size) {
  const auto add_parameters = [&](const Tensor& tensor) {
    size.parameters += ElementCount(tensor.shape);
    size.parameter_bytes += std::ssize(tensor.bytes);
  };
  for (const auto& [name, tensor] : graph.constants) add_parameters(*tensor);
  // Each of their bytes has two.
  for (const auto& [name, type] : graph.nibbles) size.parameters += ElementCount(type.shape) / 2;
  for (const Node& node : graph.nodes) {
    ++size.nodes[node.type];
    const auto* value = node.type == "Constant" ? node.Find<SharedTensor>("value") : nullptr;
    if (value != nullptr && (*value)->size() > kMaxModelRank) add_parameters(**value);
    for (const auto& [name, attribute] : node.attributes) {
      const auto* opaque = std::get_if<Opaque>(&attribute);
      if (opaque != nullptr && opaque->graph) CountNodesAndParameters(*opaque->graph, size);
    }
  }
}

// Its products are counted as it is lowered.
bool HoldsProducts(std::string_view type) {
  constexpr std::array kNames = {"If", "Loop", "Scan", "Einsum", "GRU", "RNN", "DFT", "STFT"};
  constexpr std::array kParts = {"LSTM", "Conv", "MatMul", "Gemm", "Attention"};
  return std::ranges::count(kNames, type) > 0 || std::ranges::any_of(kParts, [&](const char* part) {
           return type.find(part) != type.npos;
         });
}

}  // namespace

ModelSize MeasureModel(const OnnxGraph& graph, const Lowered& lowered) {
  static const std::set<std::string_view> kProducts = {
      "Conv", "ConvInteger", "Gemm", "MatMul", "MatMulInteger", "QLinearConv", "QLinearMatMul"};
  std::set<std::string> counted;
  ModelSize size;
  CountNodesAndParameters(graph, size);
  for (const Node& node : graph.nodes) {
    if (!kProducts.contains(node.type)) {
      const auto is_known = [&](const std::string& output) {
        return lowered.Find(output) != nullptr;
      };
      if (std::ranges::none_of(node.outputs, is_known) && HoldsProducts(node.type))
        size.are_flops_whole = false;
      continue;
    }
    counted.insert(node.Label());
    const std::optional<Size> depth = DepthOf(node, lowered);
    size.are_flops_whole = size.are_flops_whole && depth;
    if (depth) size.flops += 2 * Roughly(*depth * lowered.Find(node.outputs[0])->size());
  }
  ForEachStep(lowered.graph, [&](const Value& step, double repeats) {
    const auto* call = step.As<KernelCall>();
    if (call != nullptr && call->workload->is_tunable() && !counted.contains(step.location.node))
      size.flops += repeats * call->workload->Flops();
  });
  return size;
}

}  // namespace tiletune::model
