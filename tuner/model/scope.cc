#include "tuner/model/scope.h"

#include "common/interrupt.h"
#include "tuner/model/graph/codes.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

// A formula may be as deep as its node has inputs, and is walked by recursion.
constexpr size_t kMaxInputs = 4096;
// Loops that are unrolled within each other grow without end.
constexpr int64_t kMaxInnerNodes = 100'000;

}  // namespace

Scope::Scope(const OnnxGraph& onnx, Graph& graph, Interpreter& constants)
    : Scope(onnx, {onnx.opset, graph, constants, onnx.ranges, onnx.states}, nullptr, "") {}

Scope::Scope(const OnnxGraph& onnx, const Lowering& lowering, Scope* outer, std::string prefix)
    : lowering_(lowering), outer_(outer), prefix_(std::move(prefix)) {
  lowering_.call = std::bind_front(&Scope::Call, this);
  lowering_.find = std::bind_front(&Scope::Find, this);
  lowering_.is_in_body = outer != nullptr;
  for (const auto* list : {&onnx.inputs, &onnx.others, &onnx.outputs}) {
    for (const Declaration& declared : *list) declared_.emplace(declared.name, &declared);
  }
  Graph& graph = lowering_.graph;
  for (const auto& [name, tensor] : onnx.constants) {
    const int id = graph.Add(tensor, {"", prefix_ + name});
    Define(name, onnx.nibbles.contains(name) ? graph.Add(Unpacked(graph, id, onnx.nibbles.at(name)))
                                             : id);
  }
}

const Array* Scope::Find(const std::string& tensor) const {
  if (const auto found = arrays_.find(tensor); found != arrays_.end()) return &found->second;
  return outer_ != nullptr ? outer_->Find(tensor) : nullptr;
}

void Scope::Define(const std::string& tensor, int value) {
  arrays_[tensor] = lowering_.ArrayOf(value);
}

const Declaration* Scope::DeclarationOf(const std::string& tensor) const {
  const auto found = declared_.find(tensor);
  return found == declared_.end() ? nullptr : found->second;
}

void Scope::Lower(const Node& node) {
  ThrowIfInterrupted();
  const size_t checks = lowering_.graph.checks.size();
  const auto located = [&](Refusal refusal) {
    lowering_.graph.checks.resize(checks);
    if (refusal.type.empty())
      std::tie(refusal.node, refusal.type) = std::pair(node.Label(), node.type);
    return refusal;
  };
  try {
    LowerOrThrow(node);
  } catch (const Refusal& refusal) {
    throw located(refusal);
  } catch (const NotFixed& error) {
    throw located(Refusal(Cause::kRunTimeSize, "{}", error.what()));
  } catch (const InputError& error) {
    throw located(Refusal(Cause::kUnsupported, "{}", error.what()));
  }
}

void Scope::LowerOrThrow(const Node& node) {
  const Operator& lowering = FindOperator(node.type);
  Expect(node.inputs.size() <= kMaxInputs, Cause::kLimit, "it has over {} inputs", kMaxInputs);
  bool is_ready = true;
  for (const std::string& input : node.Reads()) {
    if (const Array* array = Find(input)) {
      const bool is_captured = std::ranges::count(node.inputs, input) == 0;
      Expect(array->items || !lowering_.graph[array->id].is_nibbles || lowering.takes_nibbles ||
                 is_captured,
             Cause::kUnsupported, "its input '{}' has 4 bits, which can only be dequantised",
             input);
      continue;
    }
    is_ready = false;
    if (const Declaration* declared = DeclarationOf(input)) {
      Expect(declared->element.has_value(), Cause::kUnsupported,
             "its input '{}' has type {}, which is not supported", input, declared->type);
    }
  }
  if (!is_ready) return;

  Inputs inputs;
  for (const std::string& input : node.inputs)
    inputs.push_back(input.empty() ? std::nullopt : std::optional(*Find(input)));
  const int first_new = lowering_.graph.size();
  Op op(node, std::move(inputs), lowering_);
  const Arrays results = lowering.lower(op);
  op.RefuseUnasked();
  for (size_t i = results.size(); i < node.outputs.size(); ++i)
    Expect(node.outputs[i].empty(), Cause::kUnsupported, "its output '{}' is not supported",
           node.outputs[i]);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.outputs[i].empty())
      arrays_[node.outputs[i]] = Named(op, results[i], node.outputs[i], first_new);
  }
}

// Each tensor is a value of its own, in its own shape.
Array Scope::Named(Op& op, Array result, const std::string& tensor, int first_new) {
  if (result.items) return result;
  Graph& graph = lowering_.graph;
  const Value& value = graph[result.id];
  const bool is_own =
      result.id >= first_new && value.location.tensor.empty() && value.shape == result.shape;
  if (!is_own) result = op.Make(result.element, result.shape, result);
  graph.location(result.id).tensor = prefix_ + tensor;
  if (result.unrounded) graph.location(*result.unrounded).tensor = prefix_ + tensor;
  return result;
}

Arrays Scope::Call(const Node& node, const OnnxGraph& body, const Arrays& arguments) {
  Expect(arguments.size() == body.inputs.size(), "its body has {} inputs, and not {}",
         body.inputs.size(), arguments.size());
  Scope* main = this;
  while (main->outer_ != nullptr) main = main->outer_;
  main->inner_nodes_ += 1 + std::ssize(body.nodes);
  Expect(main->inner_nodes_ <= kMaxInnerNodes, Cause::kLimit,
         "the model's branches and unrolled loops have over {} nodes", kMaxInnerNodes);

  Scope inner(body, lowering_, this, node.Label() + "/");
  for (size_t i = 0; i < arguments.size(); ++i) inner.arrays_[body.inputs[i].name] = arguments[i];
  for (const Node& part : body.nodes) inner.Lower(part);
  Arrays outputs;
  for (const Declaration& output : body.outputs) {
    const Array* array = inner.Find(output.name);
    Expect(array != nullptr, Cause::kUnsupported,
           "its body's output '{}' has a type that is not supported", output.name);
    outputs.push_back(*array);
  }
  return outputs;
}

}  // namespace tiletune::model
