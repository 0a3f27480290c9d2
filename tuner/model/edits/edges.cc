// The edits that leave every value as it is.

#include <algorithm>
#include <numeric>

#include "common/text.h"
#include "tuner/model/edits/editor.h"
#include "tuner/model/edits/edits.h"
#include "tuner/model/edits/options.h"

namespace tiletune::model {
namespace {

constexpr int64_t kMaxParts = 1024;

// From "0,2,3,1" or "nchw:nhwc".
Shape ParseOrder(const std::string& text, const Declaration& declared) {
  const Words sides = Split(Normalize(text), ':');
  Shape order;
  if (sides.size() == 2 && sides[0].size() == sides[1].size()) {
    for (const char axis : sides[1]) order.push_back(static_cast<int64_t>(sides[0].find(axis)));
  } else {
    for (const std::string& axis : Split(Normalize(text), ','))
      order.push_back(ParseInteger(axis).value_or(-1));
  }
  Shape usual(declared.dims->size());
  std::iota(usual.begin(), usual.end(), 0);
  if (std::ranges::is_permutation(order, usual)) return order;
  throw InputError("'{}' is {}; name each of its {} axes once, as in 0,2,3,1 or nchw:nhwc",
                   declared.name, FormatType(declared), usual.size());
}

Shape SizesOfParts(const EditOptions& options, const Dim& dim, const OnnxGraph& graph) {
  const auto* extent = std::get_if<int64_t>(&dim);
  if (extent == nullptr) throw InputError("that axis has no fixed length; {}", AskForDims(graph));
  if (options.Has("parts") == options.Has("sizes")) throw InputError("give parts=N or sizes=A/B");
  if (const std::optional<int64_t> parts = options.Integer("parts", 2, kMaxParts)) {
    if (*extent % *parts != 0 || *extent == 0)
      throw InputError("{} is not {} equal parts; give sizes=A/B", *extent, *parts);
    return Shape(*parts, *extent / *parts);
  }
  const Shape sizes = options.Integers("sizes", 1, kMaxModelElements);
  if (std::reduce(sizes.begin(), sizes.end()) == *extent && sizes.size() <= kMaxParts) return sizes;
  throw InputError("give up to {} sizes that add up to {}", kMaxParts, *extent);
}

}  // namespace

std::string Rename(Editor& editor, const Words& arguments) {
  const std::string& from = arguments[0];
  const std::string& to = arguments[1];
  CheckIsNumeric(editor.Declared(from));
  if (from != to) editor.Claim(to);
  editor.RenameTensor(from, to);
  for (std::vector<Declaration>* list : {&editor.graph().inputs, &editor.graph().outputs}) {
    for (Declaration& declared : *list) {
      if (declared.name == from) declared.name = to;
    }
  }
  if (editor.image_inputs.erase(from) > 0) editor.image_inputs.insert(to);
  return fmt::format("renamed '{}' to '{}'", from, to);
}

std::string Erase(Editor& editor, const Words& arguments) {
  OnnxGraph& graph = editor.graph();
  const std::string name = editor.Declared(arguments[0]).name;
  const auto is_it = [&](const Declaration& declared) { return declared.name == name; };
  if (std::erase_if(graph.outputs, is_it) > 0) {
    if (graph.outputs.empty()) throw InputError("it is the last output, and a model needs one");
    return fmt::format("erased output '{}', and {} that only it needed", name,
                       Count(RemoveDeadCode(graph), "node"));
  }
  RemoveDeadCode(graph);
  if (const std::vector<const Node*> readers = editor.ReadersOf(name); !readers.empty()) {
    throw InputError("{} '{}' reads it; erase the outputs that depend on it first",
                     readers[0]->type, readers[0]->Label());
  }
  std::erase_if(graph.inputs, is_it);
  return fmt::format("erased input '{}'", name);
}

std::string DescribeEdge(Editor& editor, const Words& arguments) {
  editor.Declared(arguments[0]).description = arguments[1];
  return fmt::format("described '{}'", arguments[0]);
}

std::string DescribeModel(Editor& editor, const Words& arguments) {
  editor.graph().description = arguments[0];
  return "described the model";
}

std::string TransposeEdge(Editor& editor, const Words& arguments) {
  const Edge edge = editor.Find(arguments[0]);
  const std::string& name = edge.declared.name;
  const Shape order = ParseOrder(arguments[1], edge.declared);
  Declaration turned = edge.declared;
  Shape back(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) {
    turned.dims->at(axis) = edge.declared.dims->at(order[axis]);
    back[order[axis]] = static_cast<int64_t>(axis);
  }
  if (std::ranges::is_sorted(order)) return fmt::format("'{}' has that order already", name);
  editor.WarnOfStaleAxis(edge.declared);
  const Wire inner = editor.Unplug(name);
  edge.is_input ? editor.Plug(editor.Named(name).Transposed(back), inner.name)
                : editor.Plug(inner.Transposed(order), name);
  editor.Replace(edge, {turned});
  return fmt::format("transposed '{}' to {}", name, FormatDims(*turned.dims));
}

std::string SplitEdge(Editor& editor, const Words& arguments) {
  const Edge edge = editor.Find(arguments[0]);
  const EditOptions options(arguments[1], {"axis", "parts", "sizes"});
  const auto rank = std::ssize(*edge.declared.dims);
  if (rank == 0) throw InputError("it is a scalar; name a tensor that has an axis");
  if (!options.Has("axis")) throw InputError("say along which axis, as in axis=1,parts=2");
  const int64_t axis = (*options.Integer("axis", -rank, rank - 1) + rank) % rank;
  const Shape sizes = SizesOfParts(options, edge.declared.dims->at(axis), editor.graph());

  editor.WarnOfStaleAxis(edge.declared);
  const Wire inner = editor.Unplug(edge.declared.name);
  std::vector<Declaration> parts;
  Words names;
  for (const int64_t size : sizes) {
    Declaration& part = parts.emplace_back(edge.declared);
    part.name = names.emplace_back(fmt::format("{}_{}", part.name, names.size()));
    part.dims->at(axis) = size;
    editor.Claim(part.name);
  }
  Node node{"Split", {inner.name}, names, {{"axis", axis}}};
  if (edge.is_input) {
    node = {"Concat", names, {inner.name}, {{"axis", axis}}};
  } else if (editor.graph().opset < 13) {
    node.attributes["split"] = sizes;
  } else {
    node.inputs.push_back(editor.Ints(sizes).name);
  }
  editor.Add(node);
  editor.Replace(edge, parts);
  return fmt::format("split '{}' into {}", edge.declared.name, Join(names, ", "));
}

}  // namespace tiletune::model
