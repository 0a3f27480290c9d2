#include "tuner/model/lower.h"

#include <algorithm>

#include "common/text.h"
#include "tuner/model/least_sizes.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/scope.h"

namespace tiletune::model {
namespace {

// Each takes a walk through the graph.
constexpr size_t kMaxTracedRefusals = 64;
// Tighter bounds may take the lowering further, to nodes that tighten them again.
constexpr int kMaxRounds = 4;

class Lowerer {
 public:
  // `ranges` are for the inputs' dimensions.
  Lowerer(const OnnxGraph& onnx, const DimRanges& ranges, Lowered& lowered)
      : onnx_(onnx), ranges_(ranges), out_(lowered), graph_(lowered.graph) {}

  void Run() {
    for (const auto& [name, tensor] : onnx_.constants) {
      if (!onnx_.nibbles.contains(name)) Record(name);
    }
    for (const Declaration& input : onnx_.inputs) AddInput(input);
    for (GraphSymbol& symbol : graph_.symbols()) TakeNameAsSum(symbol);
    for (const Node& node : onnx_.nodes) AddNode(node);
    for (const Declaration& output : onnx_.outputs) {
      AddOutput(output.name);
      if (out_.Find(output.name) == nullptr && out_.unsupported.empty() &&
          MissingDims(onnx_).empty()) {
        const bool is_sequence =
            scope_.Find(output.name) != nullptr && !onnx_.nibbles.contains(output.name);
        out_.unsupported.push_back(
            {output.name, "output",
             (is_sequence ? "a sequence" : scope_.DeclarationOf(output.name)->type) +
                 " is not supported"});
      }
    }
  }

 private:
  void AddInput(const Declaration& input) try {
    Expect(input.element.has_value(), Cause::kUnsupported, "{} is not supported", input.type);
    Expect(input.dims.has_value(), Cause::kRunTimeSize, "the file does not give its shape");
    const std::optional<Sizes> shape = ShapeOf(input);
    if (!shape) return;
    Give(input.name, *input.element, *shape);
    graph_.inputs.push_back({input.name, out_.values[input.name], *shape});
  } catch (const Refusal& refusal) {
    out_.unsupported.push_back({input.name, "input", refusal.what(), refusal.cause});
  }

  // Empty if a dimension has no range.
  std::optional<Sizes> ShapeOf(const Declaration& input) {
    Sizes shape;
    for (const Dim& dim : *input.dims) {
      const auto* name = std::get_if<std::string>(&dim);
      if (name != nullptr && !ranges_.contains(*name)) return std::nullopt;
      if (name != nullptr && !symbols_.contains(*name))
        symbols_[*name] = Size(graph_.AddSymbol(*name, ranges_.at(*name)));
      shape.push_back(name != nullptr ? symbols_[*name] : std::get<int64_t>(dim));
    }
    return shape;
  }

  // Exporters name a dimension by its formula, as in "past_length + length".
  void TakeNameAsSum(GraphSymbol& symbol) const {
    const std::vector<std::string> parts = Split(symbol.symbol.name, '+');
    if (parts.size() < 2) return;
    Size sum;
    for (const std::string& part : parts) {
      const std::string name(Trim(part));
      const std::optional<int64_t> number =
          ranges_.contains(name) ? ranges_.at(name).low : ParseInteger(name);
      if (!number || *number > kMaxModelElements) return;
      sum += symbols_.contains(name) ? symbols_.at(name) : *number;
    }
    symbol.equal = symbol.always_equal.emplace_back(sum);
  }

  void AddNode(const Node& node) {
    std::string refused;
    try {
      scope_.Lower(node);
    } catch (const Refusal& refusal) {
      out_.unsupported.push_back({refused = refusal.node, refusal.type, refusal.what(),
                                  refusal.cause, InputsBehind(refusal.unknown)});
    }
    const auto is_unknown = [&](const std::string& name) {
      return !name.empty() && scope_.Find(name) == nullptr;
    };
    if (std::ranges::any_of(node.outputs, is_unknown)) Strand(node, refused);
    for (const std::string& output : node.outputs) Record(output);
  }

  std::vector<std::string> InputsBehind(std::optional<int> value) const {
    if (!value || out_.unsupported.size() >= kMaxTracedRefusals) return {};
    std::vector<std::string> names;
    for (const int id :
         InOrder(graph_, {&*value, 1}, [&](int read) { return !graph_[read].is_constant; })) {
      const std::string& tensor = graph_[id].location.tensor;
      if (graph_[id].As<Input>() != nullptr && onnx_.IsInput(tensor)) names.push_back(tensor);
    }
    return names;
  }

  // What the node reads is still worth computing, and tuning.
  void Strand(const Node& node, const std::string& refused) {
    for (const std::string& tensor : node.Reads()) AddOutput(tensor);
    for (const std::string& output : node.outputs) Assume(output);
    ListUnknownWithin(node, refused);
  }

  // A body is given up at its first fault, yet the user should hear of all of its operators.
  void ListUnknownWithin(const Node& node, const std::string& listed) {
    for (const auto& [name, attribute] : node.attributes) {
      const auto* opaque = std::get_if<Opaque>(&attribute);
      if (opaque == nullptr || !opaque->graph) continue;
      for (const Node& inner : opaque->graph->nodes) try {
          ListUnknownWithin(inner, listed);
          if (inner.Label() != listed) FindOperator(inner.type);
        } catch (const Refusal& refusal) {
          out_.unsupported.push_back({inner.Label(), inner.type, refusal.what(), refusal.cause});
        }
    }
  }

  // Takes the file's word for a tensor that could not be worked out.
  void Assume(const std::string& tensor) try {
    const Declaration* declared = scope_.DeclarationOf(tensor);
    if (scope_.Find(tensor) != nullptr || declared == nullptr) return;
    const std::optional<Shape> shape = declared->FixedShape();
    if (shape && declared->element) Give(tensor, *declared->element, *shape);
  } catch (const Refusal&) {
    return;  // It is beyond the limits, and stays unknown.
  }

  void Give(const std::string& tensor, Element element, const Sizes& shape) {
    scope_.Define(tensor, graph_.AddInput(element, shape, {"", tensor}));
    Record(tensor);
  }

  void Record(const std::string& tensor) {
    const Array* array = scope_.Find(tensor);
    if (array != nullptr && !array->items) out_.values[tensor] = array->id;
  }

  void AddOutput(const std::string& tensor) {
    if (const Value* value = out_.Find(tensor))
      graph_.outputs.push_back({tensor, out_.values.at(tensor), value->shape});
  }

  const OnnxGraph& onnx_;
  const DimRanges& ranges_;
  Lowered& out_;
  Graph& graph_;
  std::map<std::string, Size> symbols_;
  Scope scope_{onnx_, graph_, out_.constants};
};

}  // namespace

const Value* Lowered::Find(const std::string& tensor) const {
  const auto found = values.find(tensor);
  return found == values.end() ? nullptr : &graph[found->second];
}

std::unique_ptr<Lowered> Lower(const OnnxGraph& onnx) {
  DimRanges ranges = onnx.ranges;
  for (int round = 1;; ++round) {
    auto lowered = std::make_unique<Lowered>();
    Lowerer(onnx, ranges, *lowered).Run();
    if (round == kMaxRounds || !RaiseLowerBounds(onnx, lowered->graph, ranges)) return lowered;
  }
}

}  // namespace tiletune::model
