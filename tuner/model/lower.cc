#include "tuner/model/lower.h"

#include <algorithm>

#include "common/interrupt.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

// A formula may be as deep as its node has inputs, and is walked by recursion.
constexpr size_t kMostInputs = 4096;

class Lowerer {
 public:
  Lowerer(const Graph& graph, Lowered& lowered)
      : graph_(graph), out_(lowered), flow_(lowered.flow) {
    for (const auto* list : {&graph.inputs, &graph.others, &graph.outputs}) {
      for (const Declaration& declared : *list) declared_.emplace(declared.name, &declared);
    }
  }

  void Run() {
    for (const auto& [name, tensor] : graph_.constants)
      out_.values[name] = flow_.Add(tensor, {"", name});
    for (const Declaration& input : graph_.inputs) AddInput(input);
    for (const Node& node : graph_.nodes) {
      ThrowIfInterrupted();
      try {
        LowerNode(node);
      } catch (const InputError& error) {
        out_.unsupported.push_back({node.Label(), node.type, error.what()});
      }
      const auto is_unknown = [&](const std::string& name) {
        return !name.empty() && out_.Find(name) == nullptr;
      };
      if (std::ranges::any_of(node.outputs, is_unknown)) Strand(node);
    }
    for (const Declaration& output : graph_.outputs) {
      AddOutput(output.name);
      const Declaration& first = *declared_.at(output.name);
      if (out_.Find(output.name) == nullptr && !first.element && out_.unsupported.empty() &&
          SymbolicDims(graph_).empty())
        out_.unsupported.push_back({output.name, "output", first.type + " is not supported"});
    }
  }

 private:
  void AddInput(const Declaration& input) try {
    Expect(input.element.has_value(), "{} is not supported", input.type);
    Expect(input.dims.has_value(), "the file does not give its shape");
    const std::optional<Shape> shape = input.FixedShape();
    if (!shape) return;
    out_.values[input.name] = flow_.AddGiven(*input.element, *shape, {"", input.name});
    flow_.inputs.push_back({input.name, out_.values[input.name], *shape});
  } catch (const InputError& error) {
    out_.unsupported.push_back({input.name, "input", error.what()});
  }

  // What the node reads is still worth computing, and tuning.
  void Strand(const Node& node) {
    for (const std::string& tensor : node.Reads()) AddOutput(tensor);
    for (const std::string& output : node.outputs) Assume(output);
  }

  void AddOutput(const std::string& tensor) {
    if (const Value* value = out_.Find(tensor))
      flow_.outputs.push_back({tensor, out_.values.at(tensor), value->shape});
  }

  // Takes the file's word for a tensor that could not be worked out.
  void Assume(const std::string& tensor) try {
    const auto declared = declared_.find(tensor);
    if (out_.values.contains(tensor) || declared == declared_.end()) return;
    const std::optional<Shape> shape = declared->second->FixedShape();
    if (shape && declared->second->element)
      out_.values[tensor] = flow_.AddGiven(*declared->second->element, *shape, {"", tensor});
  } catch (const InputError&) {
    return;  // It is beyond the limits, and stays unknown.
  }

  void LowerNode(const Node& node) {
    const auto lowering = Operators().find(node.type);
    Expect(lowering != Operators().end(), "the operator is not supported");
    Expect(node.inputs.size() <= kMostInputs, "it has over {} inputs", kMostInputs);
    for (const std::string& input : node.Reads()) {
      const auto declared = declared_.find(input);
      if (out_.values.contains(input) || declared == declared_.end()) continue;
      Expect(declared->second->element.has_value(),
             "its input '{}' has type {}, which is not supported", input, declared->second->type);
    }
    std::vector<std::optional<int>> inputs;
    for (const std::string& input : node.inputs) {
      if (!input.empty() && !out_.values.contains(input)) return;
      inputs.push_back(input.empty() ? std::nullopt : std::optional(out_.values.at(input)));
    }
    const int first_new = flow_.size();
    Op op(node, graph_.opset, inputs, flow_, out_.constants);
    const Arrays results = lowering->second.lower(op);
    op.RefuseUnasked();
    for (size_t i = results.size(); i < node.outputs.size(); ++i)
      Expect(node.outputs[i].empty(), "its output '{}' is not supported", node.outputs[i]);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      Array result = results[i];
      const Value& value = flow_[result.id];
      const bool is_own =
          result.id >= first_new && value.origin.tensor.empty() && value.shape == result.shape;
      if (!is_own) result = op.Make(result.element, result.shape, result);
      flow_.origin(result.id).tensor = node.outputs[i];
      if (result.unrounded) flow_.origin(*result.unrounded).tensor = node.outputs[i];
      out_.values[node.outputs[i]] = result.id;
    }
  }

  const Graph& graph_;
  Lowered& out_;
  Flow& flow_;
  std::map<std::string, const Declaration*> declared_;
};

}  // namespace

const Value* Lowered::Find(const std::string& tensor) const {
  const auto found = values.find(tensor);
  return found == values.end() ? nullptr : &flow[found->second];
}

std::unique_ptr<Lowered> Lower(const Graph& graph) {
  auto lowered = std::make_unique<Lowered>();
  Lowerer(graph, *lowered).Run();
  return lowered;
}

}  // namespace tiletune::model
