// Takes a conversion out of the model, for the application to do itself or to do without.

#include <algorithm>
#include <numeric>

#include "common/text.h"
#include "tuner/model/edits/editor.h"
#include "tuner/model/edits/edits.h"

namespace tiletune::model {
namespace {

const Words kRemovable = {"QuantizeLinear", "DequantizeLinear", "Cast", "Transpose"};

// Empty unless the word is one of those, or its short form.
std::string TypeNamed(const std::string& word) {
  std::string normal = Normalize(word);
  if (normal.ends_with("ise")) normal.replace(normal.size() - 3, 3, "ize");
  for (const std::string& type : kRemovable) {
    if (Lowercase(type) == normal || Lowercase(type) == normal + "linear") return type;
  }
  return "";
}

class Remover {
 public:
  Remover(Editor& editor, const Node& node) : editor_(editor), node_(node) {}

  bool IsAtEdge() const { return IsInput(source()) || IsOutput(result()); }

  // A phrase about "it", if it cannot go.
  std::optional<std::string> FindObstacle() const {
    if (IsInput(source()) && IsOutput(result()))
      return "it is all that lies between an input and an output";
    if (IsOutput(result()) && IsOutput(source()))
      return fmt::format("what it reads is already the output '{}'; erase '{}' instead", source(),
                         result());
    if (!IsAtEdge())
      return fmt::format("it is not at an edge: '{}' is no input, and '{}' no output", source(),
                         result());
    const std::string& edge = IsInput(source()) ? source() : result();
    if (IsInput(edge) && IsOutput(edge)) return fmt::format("'{}' is an output too", edge);
    for (const Node* reader : editor_.ReadersOf(edge)) {
      if (reader->outputs != node_.outputs)
        return fmt::format("'{}' has other users, such as {} '{}'", edge, reader->type,
                           reader->Label());
    }
    for (const std::string& parameter : std::span(node_.inputs).subspan(1)) {
      if (!parameter.empty() && ValueOf(parameter) == nullptr)
        return fmt::format("its '{}' is not a constant, so the application could not know it",
                           parameter);
    }
    return std::nullopt;
  }

  // The edge keeps its name.
  std::string Remove() {
    const Edge edge = editor_.Find(IsInput(source()) ? source() : result());
    const std::string& inner = edge.is_input ? result() : source();
    Declaration changed = edge.declared;
    if (node_.type == "Transpose") {
      changed.dims = Turned(*changed.dims, edge.is_input);
    } else {
      const Declaration inferred = editor_.Infer(inner);
      if (!inferred.element)
        throw InputError("the type of '{}' is not known; {}", inner, AskForDims(editor_.graph()));
      std::tie(changed.type, changed.element) = std::pair(inferred.type, inferred.element);
    }
    const std::string scale = DescribeScale(changed);
    if (node_.type.ends_with("Linear"))
      changed.description =
          Trim(changed.description.substr(0, changed.description.find(kQuantisedNote)));
    if (node_.type == "Transpose") editor_.WarnOfStaleAxis(edge.declared);
    if (!scale.empty()) changed.description += (changed.description.empty() ? "" : " ") + scale;

    std::erase_if(editor_.graph().nodes, [&](const Node& n) { return n.outputs == node_.outputs; });
    editor_.RenameTensor(inner, changed.name);
    editor_.Replace(edge, {changed});
    RemoveDeadCode(editor_.graph());
    return fmt::format("removed {} '{}', so '{}' is {}{}", node_.type, node_.Label(), changed.name,
                       FormatType(changed), scale.empty() ? "" : ". " + scale);
  }

 private:
  const std::string& source() const { return node_.inputs.at(0); }
  const std::string& result() const { return node_.outputs[0]; }

  bool IsInput(const std::string& tensor) const { return editor_.graph().IsInput(tensor); }
  bool IsOutput(const std::string& tensor) const { return editor_.graph().IsOutput(tensor); }

  const Tensor* ValueOf(const std::string& tensor) const {
    for (const Node& node : editor_.graph().nodes) {
      const auto* value = node.type == "Constant" ? node.Find<SharedTensor>("value") : nullptr;
      if (value != nullptr && node.outputs[0] == tensor) return value->get();
    }
    return editor_.graph().Constant(tensor);
  }

  std::vector<Dim> Turned(const std::vector<Dim>& dims, bool is_forwards) const {
    Shape reversed(dims.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    const Shape order = node_.Get("perm", reversed);
    if (!std::ranges::is_permutation(order, reversed))
      throw InputError("the perm of '{}' does not suit {}", node_.Label(), FormatDims(dims));
    std::vector<Dim> turned = dims;
    for (size_t axis = 0; axis < dims.size(); ++axis)
      turned[is_forwards ? axis : order[axis]] = dims[is_forwards ? order[axis] : axis];
    return turned;
  }

  std::string ListValues(size_t input) const {
    if (!node_.HasInput(input)) return "0";
    const Tensor& tensor = *ValueOf(node_.inputs[input]);
    Words values;
    for (size_t i = 0; i < tensor.size(); ++i)
      values.push_back(fmt::format("{:.9g}", tensor.At(i)));
    return Join(values, "/");
  }

  // What the application has to know of an edge that has become quantised.
  std::string DescribeScale(const Declaration& edge) const {
    if (!node_.type.ends_with("Linear") || !TraitsOf(*edge.element).is_integer) return "";
    const bool is_by_axis = ValueOf(node_.inputs.at(1))->size() > 1;
    const auto block = node_.Get<int64_t>("block_size", 0);
    return fmt::format(
        "{}{} and zero point {}{}{}.", kQuantisedNote, ListValues(1), ListValues(2),
        is_by_axis ? fmt::format(", along axis {}", node_.Get<int64_t>("axis", 1)) : "",
        block > 0 ? fmt::format(" in blocks of {}", block) : "");
  }

  Editor& editor_;
  const Node node_;
};

}  // namespace

std::string RemoveAtEdges(Editor& editor, const Words& arguments) {
  std::vector<Node> nodes = editor.graph().nodes;
  const bool is_named = std::ranges::count(nodes, arguments[0], &Node::Label) > 0;
  const std::string type = is_named ? "" : TypeNamed(arguments[0]);
  if (!is_named && type.empty())
    throw InputError("no node has that name; give one, or quantize, dequantize, cast or transpose");
  std::erase_if(nodes, [&](const Node& node) {
    if (is_named) return node.Label() != arguments[0];
    return node.type != type || node.inputs.empty() || !Remover(editor, node).IsAtEdge();
  });
  if (nodes.empty())
    throw InputError("no {} reads an input or makes an output; see tiletune model stats", type);

  Words done;
  Words obstacles;
  for (const Node& listed : nodes) {
    if (std::ranges::count(kRemovable, listed.type) == 0 || listed.inputs.empty())
      throw InputError("it is a {}, and only these can go: {}", listed.type,
                       Join(kRemovable, ", "));
    // An earlier removal may have renamed what it reads.
    const auto node = std::ranges::find(editor.graph().nodes, listed.outputs, &Node::outputs);
    if (node == editor.graph().nodes.end()) continue;
    Remover remover(editor, *node);
    if (const std::optional<std::string> obstacle = remover.FindObstacle()) {
      obstacles.push_back(
          fmt::format("{} '{}' stays, as {}", node->type, node->Label(), *obstacle));
    } else {
      done.push_back(remover.Remove());
    }
  }
  if (done.empty()) throw InputError("{}", Join(obstacles, "; "));
  editor.warnings.insert(editor.warnings.end(), obstacles.begin(), obstacles.end());
  return Join(done, "; ");
}

}  // namespace tiletune::model
