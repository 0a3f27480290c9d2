#include "tuner/model/backend/operator_names.h"

#include <set>

#include "common/text.h"

namespace tiletune::model {
namespace {

// A spelled-out norm has about ten nodes. The limit keeps the work linear in the graph's size.
constexpr size_t kMaxWalked = 32;
constexpr size_t kMaxNamed = 4;

bool OnlyMovesData(const std::string& type) {
  static const std::set<std::string> kTypes = {"Cast",      "Expand",   "Flatten", "Identity",
                                               "Reshape",   "Slice",    "Split",   "Squeeze",
                                               "Transpose", "Unsqueeze"};
  return kTypes.contains(type);
}

// By tensor, for those that depend on the values of the model's inputs.
std::map<std::string, size_t> FindMakers(const OnnxGraph& onnx) {
  std::set<std::string> varying;
  for (const Declaration& input : onnx.inputs) varying.insert(input.name);
  std::map<std::string, size_t> makers;
  for (size_t i = 0; i < onnx.nodes.size(); ++i) {
    const Node& node = onnx.nodes[i];
    const auto varies = [&](const std::string& tensor) { return varying.contains(tensor); };
    if (node.type == "Shape" || std::ranges::none_of(node.inputs, varies)) continue;
    for (const std::string& output : node.outputs) {
      if (!output.empty()) makers[*varying.insert(output).first] = i;
    }
  }
  return makers;
}

std::string SpellOperators(const std::set<size_t>& nodes, const OnnxGraph& onnx) {
  std::vector<std::string> types;
  for (const size_t node : nodes) {
    const std::string& type = onnx.nodes[node].type;
    if (!OnlyMovesData(type) && std::ranges::count(types, type) == 0) types.push_back(type);
  }
  if (types.empty()) return onnx.nodes[*nodes.rbegin()].type;
  const bool is_cut = types.size() > kMaxNamed;
  types.resize(std::min(types.size(), kMaxNamed));
  return Join(types, "+") + (is_cut ? "+…" : "");
}

}  // namespace

void NameOperators(std::vector<fb::LayerT>& layers, const OnnxGraph& onnx) {
  const std::map<std::string, size_t> makers = FindMakers(onnx);
  std::map<std::string, size_t> by_label;
  for (size_t i = 0; i < onnx.nodes.size(); ++i) by_label[onnx.nodes[i].Label()] = i;
  // By a layer's name. A product that has taken in only a part of its reader has no tensor, so it
  // ends at its own node, and that part is counted with the reader.
  std::map<std::string, size_t> ends;
  for (const fb::LayerT& layer : layers) {
    if (makers.contains(layer.tensor)) ends[layer.name] = makers.at(layer.tensor);
    if (by_label.contains(layer.name)) ends.try_emplace(layer.name, by_label[layer.name]);
  }
  std::set<size_t> last_nodes;
  for (const auto& [name, node] : ends) last_nodes.insert(node);

  for (fb::LayerT& layer : layers) {
    if (!by_label.contains(layer.name)) continue;
    layer.torch_module = onnx.nodes[by_label[layer.name]].module;
    std::set<size_t> nodes = {by_label[layer.name]};
    // A step that its node only needs on the way has no tensor, and stands for that node alone.
    std::vector<size_t> ahead;
    if (makers.contains(layer.tensor)) nodes = {ahead.emplace_back(makers.at(layer.tensor))};
    while (!ahead.empty() && nodes.size() < kMaxWalked) {
      const Node& node = onnx.nodes[ahead.back()];
      ahead.pop_back();
      for (const std::string& input : node.inputs) {
        const auto maker = makers.find(input);
        if (maker == makers.end() || last_nodes.contains(maker->second)) continue;
        if (nodes.insert(maker->second).second) ahead.push_back(maker->second);
      }
    }
    layer.operators = SpellOperators(nodes, onnx);
  }
}

}  // namespace tiletune::model
