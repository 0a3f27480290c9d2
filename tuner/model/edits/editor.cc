#include "tuner/model/edits/editor.h"

#include <algorithm>

#include "common/text.h"
#include "tuner/model/lower.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::model {
namespace {

std::string ListNames(const std::vector<Declaration>& list) {
  std::vector<std::string> names;
  for (const Declaration& declared : list) names.push_back(declared.name);
  return names.empty() ? "none" : Join(names, ", ");
}

// Before opset 8, Min and Max do not broadcast.
bool HasBroadExtremes(const Wire& x) { return x.editor->graph().opset >= 8; }

}  // namespace

Wire Wire::Then(const std::string& type, const std::vector<Wire>& others,
                const std::map<std::string, Attribute>& attributes) const {
  Node node{.type = type, .inputs = {name}, .attributes = attributes};
  for (const Wire& other : others) node.inputs.push_back(other.name);
  return editor->Add(node);
}

Wire Wire::As(Element element) const {
  return Then("Cast", {}, {{"to", int64_t{OnnxTypeOf(element)}}});
}

Wire Wire::Reshaped(const Shape& shape) const { return Then("Reshape", {editor->Ints(shape)}); }
Wire Wire::Transposed(const Shape& order) const { return Then("Transpose", {}, {{"perm", order}}); }

Wire Wire::Take(int64_t axis, const Wire& indices) const {
  return Then("Gather", {indices}, {{"axis", axis}});
}

Wire Wire::At(int64_t axis, int64_t index) const { return Take(axis, editor->Int(index)); }

Wire Wire::Summed(const Shape& axes) const {
  if (editor->graph().opset >= 13)
    return Then("ReduceSum", {editor->Ints(axes)}, {{"keepdims", int64_t{0}}});
  return Then("ReduceSum", {}, {{"axes", axes}, {"keepdims", int64_t{0}}});
}

Wire operator+(const Wire& a, const Wire& b) { return a.Then("Add", {b}); }
Wire operator-(const Wire& a, const Wire& b) { return a.Then("Sub", {b}); }
Wire operator*(const Wire& a, const Wire& b) { return a.Then("Mul", {b}); }
Wire operator/(const Wire& a, const Wire& b) { return a.Then("Div", {b}); }
Wire operator+(const Wire& a, double b) { return b == 0 ? a : a + a.editor->Float(b); }
Wire operator*(const Wire& a, double b) { return b == 1 ? a : a * a.editor->Float(b); }

Wire Min(const Wire& a, const Wire& b) {
  return HasBroadExtremes(a) ? a.Then("Min", {b}) : b - (b - a).Then("Relu");
}

Wire Max(const Wire& a, const Wire& b) {
  return HasBroadExtremes(a) ? a.Then("Max", {b}) : b + (a - b).Then("Relu");
}

Wire Clamp(const Wire& x, double low, double high) {
  if (x.editor->graph().opset >= 11)
    return x.Then("Clip", {x.editor->Float(low), x.editor->Float(high)});
  return x.Then("Clip", {}, {{"min", static_cast<float>(low)}, {"max", static_cast<float>(high)}});
}

Declaration& Editor::Declared(const std::string& name) {
  for (std::vector<Declaration>* list : {&graph_.inputs, &graph_.outputs}) {
    const auto found = std::ranges::find(*list, name, &Declaration::name);
    if (found != list->end()) return *found;
  }
  throw InputError(
      "the model has no '{}' at this edit; name one of its inputs ({}) or outputs ({}), or "
      "--rename one first",
      name, ListNames(graph_.inputs), ListNames(graph_.outputs));
}

void CheckIsNumeric(const Declaration& edge) {
  if (edge.element) return;
  throw InputError("'{}' has type {}, which is not supported; export the model with a numeric type",
                   edge.name, edge.type);
}

Edge Editor::Find(const std::string& name) {
  Edge edge{Declared(name), graph_.IsInput(name)};
  if (edge.is_input && graph_.IsOutput(name))
    throw InputError("'{}' is both an input and an output; erase the output first", name);
  if (std::ranges::count(graph_.outputs, name, &Declaration::name) > 1)
    throw InputError("'{}' is among the outputs twice; export the model with it once", name);
  CheckIsNumeric(edge.declared);
  if (!edge.is_input && !edge.declared.FixedShape()) {
    const Declaration inferred = Infer(name);
    if (inferred.FixedShape() && SymbolicDims(graph_).empty()) edge.declared.dims = inferred.dims;
  }
  if (!edge.declared.dims)
    throw InputError("the shape of '{}' is not known; {}", name, AskForDims(graph_));
  return edge;
}

// A type does not depend on the extents, so any that the model takes will do for those with no
// value.
Declaration Editor::Infer(const std::string& tensor) const {
  for (const int64_t extent : {1, 64, 256}) {
    OnnxGraph fixed = graph_;
    for (const std::string& dim : SymbolicDims(graph_)) SetDims(fixed, {{dim, extent}});
    const std::unique_ptr<Lowered> lowered = Lower(fixed);
    if (const Value* value = lowered->Find(tensor))
      return Declare(tensor, value->element, DimsOf(value->shape));
  }
  const auto declared = std::ranges::find(graph_.others, tensor, &Declaration::name);
  return declared != graph_.others.end() ? *declared : Declaration{tensor};
}

std::vector<const Node*> Editor::ReadersOf(const std::string& tensor) const {
  std::vector<const Node*> readers;
  for (const Node& node : graph_.nodes) {
    if (std::ranges::count(node.Reads(), tensor) > 0) readers.push_back(&node);
  }
  return readers;
}

void Editor::RenameTensor(const std::string& from, const std::string& to) {
  for (Node& node : graph_.nodes) {
    if (std::ranges::count(node.captures, from) > 0) RenameCapture(node, from, to);
    std::ranges::replace(node.inputs, from, to);
    std::ranges::replace(node.outputs, from, to);
  }
  for (Declaration& other : graph_.others) {
    if (other.name == from) other.name = to;
  }
  if (auto constant = graph_.constants.extract(from)) graph_.constants[to] = constant.mapped();
  if (auto nibbles = graph_.nibbles.extract(from)) graph_.nibbles[to] = nibbles.mapped();
}

void Editor::Claim(const std::string& name) {
  if (name.empty()) throw InputError("a name cannot be empty");
  if (graph_.IsInput(name) || graph_.IsOutput(name))
    throw InputError("the model already has a '{}'; rename that first", name);
  // An initializer of such a type stays in the file as it is.
  const auto other = std::ranges::find(graph_.others, name, &Declaration::name);
  if (other != graph_.others.end() && !other->element)
    throw InputError("the model already has a '{}'; choose another name", name);
  if (const std::string spare = names_.Fresh(name); spare != name) RenameTensor(name, spare);
  // This changes nothing, but refuses a name that a subgraph has for itself.
  for (Node& node : graph_.nodes) RenameCapture(node, name, name);
}

Wire Editor::Unplug(const std::string& name) {
  const std::string inner = names_.Fresh(name + "/inner");
  RenameTensor(name, inner);
  BeginScope(name);
  return Named(inner);
}

void Editor::Replace(const Edge& edge, const std::vector<Declaration>& with) {
  std::vector<Declaration>& list = edge.is_input ? graph_.inputs : graph_.outputs;
  const auto place = list.erase(std::ranges::find(list, edge.declared.name, &Declaration::name));
  list.insert(place, with.begin(), with.end());
}

void Editor::WarnOfStaleAxis(const Declaration& edge) {
  if (edge.description.find("along axis", edge.description.find(kQuantisedNote)) ==
      std::string::npos)
    return;
  warnings.push_back(fmt::format(
      "the description of '{}' gives scales along an axis as it was; correct it with --describe",
      edge.name));
}

Wire Editor::Constant(Element element, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor = Tabulate(element, shape, [&](size_t i) { return values.at(i); });
  const std::string name = names_.Fresh(scope_ + "/constant");
  graph_.constants[name] = std::make_shared<const Tensor>(std::move(tensor));
  return Named(name);
}

Wire Editor::Ints(const Shape& values) {
  return Constant(Element::kI64, {std::ssize(values)}, {values.begin(), values.end()});
}

Wire Editor::Add(Node node) {
  const std::string name = names_.Fresh(scope_ + "/" + node.type);
  if (node.outputs.empty()) node.outputs = {name};
  node.name = node.name.empty() ? name : names_.Fresh(node.name);
  return Named(graph_.nodes.emplace_back(std::move(node)).outputs[0]);
}

std::string AskForDims(const OnnxGraph& graph) {
  std::string options;
  for (const std::string& dim : SymbolicDims(graph)) options += " --dim " + ShellQuote(dim + "=N");
  return options.empty() ? "export the model with its shapes" : "add" + options;
}

std::string FormatType(const Declaration& declared) {
  return declared.dims ? declared.type + " " + FormatDims(*declared.dims) : declared.type;
}

Declaration Declare(const std::string& name, Element element, const std::vector<Dim>& dims,
                    const std::string& description) {
  return {name, std::string(TraitsOf(element).name), element, dims, description};
}

}  // namespace tiletune::model
