#include "tuner/model/onnx/graph.h"

#include <algorithm>
#include <queue>
#include <ranges>
#include <set>

#include "common/error.h"
#include "common/hash.h"
#include "common/overloaded.h"
#include "common/text.h"
#include "tuner/model/onnx/refusal.h"

namespace tiletune::model {
namespace {

constexpr size_t kOutside = SIZE_MAX;

// The index of the node that makes each tensor.
std::map<std::string, size_t> FindSources(const OnnxGraph& graph) {
  std::map<std::string, size_t> sources;
  const auto add = [&](const std::string& tensor, size_t source) {
    if (tensor.empty() || sources.emplace(tensor, source).second) return;
    throw InputError("tensor '{}' has two sources", tensor);
  };
  for (const Declaration& input : graph.inputs) add(input.name, kOutside);
  for (const std::string& capture : graph.captures) add(capture, kOutside);
  for (const auto& [name, tensor] : graph.constants) add(name, kOutside);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& output : graph.nodes[i].outputs) add(output, i);
  }
  for (const Declaration& other : graph.others) {
    if (!other.element) sources.emplace(other.name, kOutside);
  }
  return sources;
}

}  // namespace

void CheckTensorShape(const Sizes& shape) {
  Expect(shape.size() <= kMaxModelRank, Cause::kLimit, "a tensor has {} axes, and the most is {}",
         shape.size(), kMaxModelRank);
  double count = 1;
  for (const Size& extent : shape) {
    if (extent.low() < 0)
      throw Refusal(Cause::kInvalid, "a tensor {} have the shape {}",
                    extent.is_fixed() ? "would" : "could", FormatDims(shape));
    count *= static_cast<double>(std::max<int64_t>(extent.high(), 1));
  }
  if (count > kMaxModelElements) {
    throw Refusal(Cause::kLimit, "a tensor of shape {} is too large; the most is {} elements",
                  FormatDims(shape), kMaxModelElements);
  }
}

Tensor Tabulate(Element element, const Shape& shape,
                const std::function<double(size_t)>& value_at) {
  Tensor tensor = Tensor::Zeros(element, shape);
  for (size_t i = 0, size = tensor.size(); i < size; ++i) tensor.Set(i, value_at(i));
  return tensor;
}

const std::string& Node::Label() const {
  const auto first = std::ranges::find_if_not(outputs, &std::string::empty);
  return name.empty() && first != outputs.end() ? *first : name;
}

std::vector<std::string> Node::Reads() const {
  std::vector<std::string> reads = inputs;
  reads.insert(reads.end(), captures.begin(), captures.end());
  std::erase(reads, "");
  return reads;
}

std::optional<Shape> Declaration::FixedShape() const {
  if (!dims) return std::nullopt;
  Shape shape;
  for (const Dim& dim : *dims) {
    if (!std::holds_alternative<int64_t>(dim)) return std::nullopt;
    shape.push_back(std::get<int64_t>(dim));
  }
  return shape;
}

const Tensor* OnnxGraph::Constant(const std::string& name) const {
  const auto found = constants.find(name);
  return found == constants.end() || nibbles.contains(name) ? nullptr : found->second.get();
}

bool OnnxGraph::IsInput(const std::string& tensor) const {
  return std::ranges::count(inputs, tensor, &Declaration::name) > 0;
}

bool OnnxGraph::IsOutput(const std::string& tensor) const {
  return std::ranges::count(outputs, tensor, &Declaration::name) > 0;
}

// Of the nodes that are ready the earliest goes next, so an order that is right is kept.
void SortNodes(OnnxGraph& graph) {
  const std::map<std::string, size_t> sources = FindSources(graph);
  std::vector<std::vector<size_t>> readers(graph.nodes.size());
  std::vector<size_t> waits(graph.nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& tensor : graph.nodes[i].Reads()) {
      const auto source = sources.find(tensor);
      if (source == sources.end())
        throw InputError("node '{}' reads '{}', which nothing makes", graph.nodes[i].Label(),
                         tensor);
      if (source->second == kOutside) continue;
      readers[source->second].push_back(i);
      ++waits[i];
    }
    if (waits[i] == 0) ready.push(i);
  }
  for (const Declaration& output : graph.outputs) {
    if (!sources.contains(output.name)) throw InputError("nothing makes output '{}'", output.name);
  }
  std::vector<Node> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[next]));
    for (const size_t reader : readers[next]) {
      if (--waits[reader] == 0) ready.push(reader);
    }
  }
  for (size_t i = 0; i < waits.size(); ++i) {
    if (waits[i] > 0) throw InputError("node '{}' depends on a cycle", graph.nodes[i].Label());
  }
  graph.nodes = std::move(sorted);
}

int RemoveDeadCode(OnnxGraph& graph) {
  std::set<std::string> needed;
  for (const Declaration& output : graph.outputs) needed.insert(output.name);
  const auto is_needed = [&](const std::string& tensor) { return needed.contains(tensor); };
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    for (const std::string& tensor : node.Reads()) needed.insert(tensor);
  }
  std::erase_if(graph.constants, [&](const auto& constant) { return !is_needed(constant.first); });
  std::erase_if(graph.nibbles, [&](const auto& nibbles) { return !is_needed(nibbles.first); });
  return static_cast<int>(std::erase_if(graph.nodes, [&](const Node& node) {
    return std::ranges::none_of(node.outputs, is_needed);
  }));
}

std::string HashOf(const OnnxGraph& graph) {
  const auto spell =
      Overloaded{[](const SharedTensor& x) {
                   return fmt::format("{}{}{}", TraitsOf(x->element).name, FormatDims(x->shape),
                                      Hash(x->bytes));
                 },
                 [](const Opaque& x) { return x.encoded; },
                 [](const std::vector<std::string>& x) { return Join(x, ","); },
                 []<typename T>(const std::vector<T>& x) { return std::string(BytesOf(x)); },
                 [](const auto& x) { return fmt::format("{}", x); }};
  std::map<std::string, std::string> hashes;
  for (const Declaration& input : graph.inputs) hashes[input.name] = std::to_string(hashes.size());
  for (const auto& [name, tensor] : graph.constants) hashes[name] = spell(tensor);
  for (const auto& [name, type] : graph.nibbles)
    hashes[name] += fmt::format("{}{}", type.is_signed, FormatDims(type.shape));
  for (const Node& node : graph.nodes) {
    std::string text = node.type;
    for (const std::string& input : node.Reads()) text += "," + hashes[input];
    for (const auto& [name, value] : node.attributes) text += name + std::visit(spell, value);
    for (const std::string& output : node.outputs) hashes[output] = Hash(text += "'");
  }
  std::string outputs = std::to_string(graph.opset);
  for (const Declaration& output : graph.outputs) outputs += hashes[output.name];
  return Hash(outputs);
}

void MakeLabelsUnique(OnnxGraph& graph) {
  NameMaker names(graph);
  std::set<std::string> seen;
  for (Node& node : graph.nodes) {
    if (!seen.insert(node.Label()).second) node.name = names.Fresh(node.Label());
  }
}

std::vector<std::string> SymbolicDims(const OnnxGraph& graph) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const Declaration& input : graph.inputs) {
    for (const Dim& dim : input.dims.value_or(std::vector<Dim>())) {
      const auto* name = std::get_if<std::string>(&dim);
      if (name != nullptr && seen.insert(*name).second) names.push_back(*name);
    }
  }
  return names;
}

std::vector<std::string> MissingDims(const OnnxGraph& graph) {
  std::vector<std::string> names = SymbolicDims(graph);
  std::erase_if(names, [&](const std::string& name) { return graph.ranges.contains(name); });
  return names;
}

void SetDims(OnnxGraph& graph, const std::map<std::string, int64_t>& extents) {
  for (auto* declarations : {&graph.inputs, &graph.outputs, &graph.others}) {
    for (Declaration& declaration : *declarations) {
      if (!declaration.dims) continue;
      for (Dim& dim : *declaration.dims) {
        const auto* name = std::get_if<std::string>(&dim);
        if (name != nullptr && extents.contains(*name)) dim = int64_t{extents.at(*name)};
      }
    }
  }
}

std::vector<Dim> DimsOf(const Sizes& shape) {
  std::vector<Dim> dims;
  for (const Size& extent : shape)
    dims.push_back(extent.is_fixed() ? Dim(extent.fixed()) : Print(extent));
  return dims;
}

std::string FormatDims(const std::vector<Dim>& dims) {
  std::vector<std::string> words;
  for (const Dim& dim : dims)
    words.push_back(std::visit([](const auto& x) { return fmt::format("{}", x); }, dim));
  return "[" + Join(words, ", ") + "]";
}

std::string FormatDims(const std::vector<Size>& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::string FormatDims(const Shape& shape) {
  return FormatDims(std::vector<Dim>(shape.begin(), shape.end()));
}

NameMaker::NameMaker(const OnnxGraph& graph) {
  for (const auto& [tensor, source] : FindSources(graph)) taken_.emplace(tensor, 0);
  for (const Node& node : graph.nodes) taken_.emplace(node.name, 0);
}

std::string NameMaker::Fresh(const std::string& stem) {
  std::string name = stem;
  while (!taken_.emplace(name, 0).second) name = fmt::format("{}_{}", stem, ++taken_[stem]);
  return name;
}

}  // namespace tiletune::model
