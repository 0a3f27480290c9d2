#include "tuner/model/lower.h"

#include <algorithm>

#include "common/interrupt.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

// A formula may be as deep as its node has inputs, and is walked by recursion.
constexpr size_t kMaxInputs = 4096;

class Lowerer {
 public:
  Lowerer(const OnnxGraph& onnx, Lowered& lowered)
      : onnx_(onnx), out_(lowered), graph_(lowered.graph) {
    for (const auto* list : {&onnx.inputs, &onnx.others, &onnx.outputs}) {
      for (const Declaration& declared : *list) declared_.emplace(declared.name, &declared);
    }
  }

  void Run() {
    for (const auto& [name, tensor] : onnx_.constants)
      out_.values[name] = graph_.Add(tensor, {"", name});
    for (const Declaration& input : onnx_.inputs) AddInput(input);
    for (const Node& node : onnx_.nodes) {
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
    for (const Declaration& output : onnx_.outputs) {
      AddOutput(output.name);
      const Declaration& first = *declared_.at(output.name);
      if (out_.Find(output.name) == nullptr && !first.element && out_.unsupported.empty() &&
          SymbolicDims(onnx_).empty())
        out_.unsupported.push_back({output.name, "output", first.type + " is not supported"});
    }
  }

 private:
  void AddInput(const Declaration& input) try {
    Expect(input.element.has_value(), "{} is not supported", input.type);
    Expect(input.dims.has_value(), "the file does not give its shape");
    const std::optional<Shape> shape = input.FixedShape();
    if (!shape) return;
    out_.values[input.name] = graph_.AddInput(*input.element, *shape, {"", input.name});
    graph_.inputs.push_back({input.name, out_.values[input.name], *shape});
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
      graph_.outputs.push_back({tensor, out_.values.at(tensor), value->shape});
  }

  // Takes the file's word for a tensor that could not be worked out.
  void Assume(const std::string& tensor) try {
    const auto declared = declared_.find(tensor);
    if (out_.values.contains(tensor) || declared == declared_.end()) return;
    const std::optional<Shape> shape = declared->second->FixedShape();
    if (shape && declared->second->element)
      out_.values[tensor] = graph_.AddInput(*declared->second->element, *shape, {"", tensor});
  } catch (const InputError&) {
    return;  // It is beyond the limits, and stays unknown.
  }

  void LowerNode(const Node& node) {
    const auto lowering = Operators().find(node.type);
    Expect(lowering != Operators().end(), "the operator is not supported");
    Expect(node.inputs.size() <= kMaxInputs, "it has over {} inputs", kMaxInputs);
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
    const int first_new = graph_.size();
    Op op(node, onnx_.opset, inputs, graph_, out_.constants);
    const Arrays results = lowering->second.lower(op);
    op.RefuseUnasked();
    for (size_t i = results.size(); i < node.outputs.size(); ++i)
      Expect(node.outputs[i].empty(), "its output '{}' is not supported", node.outputs[i]);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      Array result = results[i];
      const Value& value = graph_[result.id];
      const bool is_own =
          result.id >= first_new && value.location.tensor.empty() && value.shape == result.shape;
      if (!is_own) result = op.Make(result.element, result.shape, result);
      graph_.location(result.id).tensor = node.outputs[i];
      if (result.unrounded) graph_.location(*result.unrounded).tensor = node.outputs[i];
      out_.values[node.outputs[i]] = result.id;
    }
  }

  const OnnxGraph& onnx_;
  Lowered& out_;
  Graph& graph_;
  std::map<std::string, const Declaration*> declared_;
};

}  // namespace

const Value* Lowered::Find(const std::string& tensor) const {
  const auto found = values.find(tensor);
  return found == values.end() ? nullptr : &graph[found->second];
}

std::unique_ptr<Lowered> Lower(const OnnxGraph& onnx) {
  auto lowered = std::make_unique<Lowered>();
  Lowerer(onnx, *lowered).Run();
  return lowered;
}

}  // namespace tiletune::model
