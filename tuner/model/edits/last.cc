// Keeps only an output's last position. The cut is made as early as it can be, so that the other
// positions are not computed at all.

#include <algorithm>
#include <ranges>

#include "common/text.h"
#include "tuner/model/derived_dims.h"
#include "tuner/model/edits/editor.h"
#include "tuner/model/edits/edits.h"

namespace tiletune::model {
namespace {

// The inputs of these are all broadcast, or else are vectors along the last axis.
constexpr auto kElementwise = std::to_array<std::string_view>(
    {"Add", "BiasGelu", "Cast", "Div", "Erf", "FastGelu", "Gelu", "Identity", "Mul", "Neg", "Pow",
     "QuickGelu", "Reciprocal", "Relu", "Sigmoid", "Sqrt", "Sub", "Tanh"});
constexpr auto kRowwise = std::to_array<std::string_view>(
    {"LayerNormalization", "LogSoftmax", "RMSNormalization", "SimplifiedLayerNormalization",
     "SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "Softmax"});

class LastPosition {
 public:
  // Broadcasting lines axes up at the end, so the axis is counted from there: 1 is the last.
  LastPosition(Editor& editor, int64_t from_end) : editor_(editor), from_end_(from_end) {}

  void Keep(const Declaration& output) {
    OnnxGraph sized = graph_;
    DeriveDims(sized);
    for (const auto lowered = LowerAtAnySize(sized); const auto& [name, id] : lowered->values)
      ranks_[name] = std::ssize(lowered->graph[id].shape);
    const Wire whole = editor_.Unplug(output.name);
    ranks_[whole.name] = std::ssize(*output.dims);
    editor_.Plug(Cut(whole.name), output.name);
  }

 private:
  // Returns the last position of the tensor, which the output is to have.
  Wire Cut(const std::string& tensor) {
    std::set<std::string> needed_whole;
    for (const Declaration& output : graph_.outputs) needed_whole.insert(output.name);
    std::set<std::string> needed_last = {tensor};
    std::vector<std::pair<size_t, size_t>> narrowed_inputs;
    for (size_t i = graph_.nodes.size(); i-- > 0;) {
      const Node& node = graph_.nodes[i];
      const auto makes_one_of = [&](const std::set<std::string>& tensors) {
        return std::ranges::any_of(node.outputs,
                                   [&](const auto& x) { return tensors.contains(x); });
      };
      const size_t carriers =
          makes_one_of(needed_last) && !makes_one_of(needed_whole) ? CountCarriers(node) : 0;
      for (size_t input = 0; input < node.inputs.size(); ++input) {
        if (!node.HasInput(input)) continue;
        const bool is_narrowed = input < carriers && RankOf(node.inputs[input]) >= from_end_;
        (is_narrowed ? needed_last : needed_whole).insert(node.inputs[input]);
        if (is_narrowed) narrowed_inputs.emplace_back(i, input);
      }
      needed_whole.insert(node.captures.begin(), node.captures.end());
      for (const std::string& output : carriers > 0 ? node.outputs : Words())
        last_of_[output] = output;
    }
    for (const auto& [node, input] : narrowed_inputs) {
      const std::string last = LastOf(std::string(graph_.nodes[node].inputs[input]));
      graph_.nodes[node].inputs[input] = last;
    }
    return editor_.Named(LastOf(tensor));
  }

  int64_t RankOf(const std::string& tensor) const {
    return ranks_.contains(tensor) ? ranks_.at(tensor) : -1;
  }

  // How many of the node's first inputs have the positions. None, unless it takes each by itself.
  size_t CountCarriers(const Node& node) const {
    const int64_t rank = RankOf(node.outputs[0]);
    const auto is_unknown = [&](const std::string& x) { return RankOf(x) < 0; };
    if (rank < from_end_ || graph_.opset < 7 || std::ranges::any_of(node.Reads(), is_unknown))
      return 0;
    const std::string type = Split(node.type, ':').back();
    if (std::ranges::count(kElementwise, type) > 0) return node.inputs.size();
    if (from_end_ == 1) return 0;
    if (type == "MatMulNBits" || (type == "MatMul" && RankOf(node.inputs[1]) == 2)) return 1;
    const auto axis =
        node.Get<int64_t>("axis", type.ends_with("Softmax") && graph_.opset < 13 ? 1 : -1);
    return std::ranges::count(kRowwise, type) > 0 && (axis == -1 || axis == rank - 1)
               ? node.inputs.size()
               : 0;
  }

  std::string LastOf(const std::string& tensor) {
    if (last_of_.contains(tensor)) return last_of_.at(tensor);
    const Wire whole = editor_.Named(tensor);
    const Shape starts = {-1};
    const Shape ends = {kMaxModelElements};
    const Shape axes = {RankOf(tensor) - from_end_};
    const Wire last =
        graph_.opset < 10
            ? whole.Then("Slice", {}, {{"starts", starts}, {"ends", ends}, {"axes", axes}})
            : whole.Then("Slice", {editor_.Ints(starts), editor_.Ints(ends), editor_.Ints(axes)});
    return last_of_[tensor] = last.name;
  }

  Editor& editor_;
  OnnxGraph& graph_ = editor_.graph();
  const int64_t from_end_;
  std::map<std::string, int64_t> ranks_;
  std::map<std::string, std::string> last_of_;
};

}  // namespace

std::string KeepLast(Editor& editor, const Words& arguments) {
  const Edge edge = editor.Find(arguments[0]);
  Declaration cut = edge.declared;
  if (edge.is_input) throw InputError("'{}' is an input; name an output", cut.name);
  const auto rank = std::ssize(*cut.dims);
  const int64_t axis = ParseInteger(arguments[1]).value_or(rank);
  if (axis < -rank || axis >= rank)
    throw InputError("'{}' is {}; give the number of one of its axes, from 0", cut.name,
                     FormatType(cut));
  Dim& extent = cut.dims->at((axis + rank) % rank);
  if (extent == Dim(0)) throw InputError("'{}' is empty along that axis; name another", cut.name);
  extent = 1;
  LastPosition(editor, rank - (axis + rank) % rank).Keep(edge.declared);
  editor.Replace(edge, {cut});
  return fmt::format("cut '{}' to its last position, {}", cut.name, FormatDims(*cut.dims));
}

}  // namespace tiletune::model
