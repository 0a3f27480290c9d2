#include "tuner/api/model/dims.h"

#include "common/text.h"
#include "tuner/model/derived_dims.h"

namespace tiletune::api {
namespace {

using model::Declaration;
using model::OnnxGraph;

// A size that the data decides goes by a tensor's name, perhaps with an index after it.
bool NamesATensor(const OnnxGraph& graph, const std::string& name) {
  const auto is_it = [&](const std::string& tensor) {
    return name == tensor || name.starts_with(tensor + "[");
  };
  for (const model::Node& node : graph.nodes) {
    if (std::ranges::any_of(node.inputs, is_it) || std::ranges::any_of(node.outputs, is_it))
      return true;
    for (const auto& [key, attribute] : node.attributes) {
      const auto* opaque = std::get_if<model::Opaque>(&attribute);
      if (opaque != nullptr && opaque->graph && NamesATensor(*opaque->graph, name)) return true;
    }
  }
  return false;
}

// What the pattern's star stands for, if the name matches.
std::optional<std::string> MatchStar(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (pattern == name) return "*";
  if (star == std::string::npos || name.size() < pattern.size() - 1) return std::nullopt;
  if (!name.starts_with(pattern.substr(0, star)) || !name.ends_with(pattern.substr(star + 1)))
    return std::nullopt;
  return std::string(name.substr(star, name.size() + 1 - pattern.size()));
}

std::string ListNames(const std::vector<Declaration>& edges) {
  constexpr size_t kMaxLetters = 300;
  std::vector<std::string> names;
  for (const Declaration& edge : edges) names.push_back(edge.name);
  return Abridge(Join(names, ", "), kMaxLetters);
}

// A name may hold '=' too, so each is tried as the divide.
void AddStates(OnnxGraph& graph, const std::string& text) {
  const size_t before = graph.states.size();
  for (size_t equals = text.find('='); equals != std::string::npos && graph.states.size() == before;
       equals = text.find('=', equals + 1)) {
    for (const Declaration& output : graph.outputs) {
      const std::optional<std::string> star = MatchStar(text.substr(0, equals), output.name);
      if (!star) continue;
      std::string input = text.substr(equals + 1);
      if (input.find('*') != std::string::npos) input.replace(input.find('*'), 1, *star);
      if (!graph.IsInput(input))
        throw InputError("--state {} feeds '{}' to '{}', which is not an input; the inputs are {}",
                         text, output.name, input, ListNames(graph.inputs));
      graph.states.push_back({output.name, input});
    }
  }
  if (graph.states.size() == before)
    throw InputError("cannot use --state {}; write OUTPUT=INPUT, where the outputs are {}", text,
                     ListNames(graph.outputs));
}

void RefuseRepeatedStates(const OnnxGraph& graph) {
  for (const auto name : {&model::StatePair::output, &model::StatePair::input}) {
    std::set<std::string> seen;
    for (const model::StatePair& state : graph.states) {
      if (!seen.insert(state.*name).second)
        throw InputError("--state names '{}' twice; keep one", state.*name);
    }
  }
}

}  // namespace

void SetFixedDims(OnnxGraph& graph, const model::DimRanges& dims) {
  for (const auto& [name, range] : dims) {
    if (range.is_fixed()) SetDims(graph, {{name, range.low}});
  }
}

void SetOptions(OnnxGraph& graph, const std::string& path, const ModelOptions& options,
                const Context& context) {
  const std::vector<std::string> names = SymbolicDims(graph);
  for (const auto& [name, range] : options.dims) {
    if (std::ranges::count(names, name) > 0 || NamesATensor(graph, name)) continue;
    context.Warn(
        fmt::format("'{}' has no dimension named '{}'; {}", path, name,
                    names.empty() ? "its shapes are fixed" : "it has " + Join(names, ", ")));
  }
  SetFixedDims(graph, options.dims);
  graph.ranges = options.dims;
  for (const auto& [name, values] : options.usual) {
    const auto range = graph.ranges.find(name);
    if (range == graph.ranges.end())
      throw InputError("--usual {0} needs bounds; add --dim {0}=MIN..MAX", name);
    auto& [low, high, usual] = range->second;
    usual = values;
    std::ranges::sort(usual);
    if (usual.empty() || usual.front() < low || usual.back() > high)
      throw InputError("--usual {} has a size outside {}..{}; keep within that", name, low, high);
  }
  for (const std::string& text : options.states) AddStates(graph, text);
  RefuseRepeatedStates(graph);
  DeriveDims(graph);
}

std::vector<std::string> SpellModelOptions(const ModelOptions& options) {
  std::vector<std::string> words;
  for (const auto& [name, range] : options.dims)
    words.insert(words.end(),
                 {"--dim", fmt::format("{}={}", name, range.low) +
                               (range.is_fixed() ? "" : fmt::format("..{}", range.high))});
  for (const auto& [name, values] : options.usual)
    words.insert(words.end(), {"--usual", fmt::format("{}={}", name, fmt::join(values, "/"))});
  for (const std::string& state : options.states) words.insert(words.end(), {"--state", state});
  const auto& [weights, precision, act, state] = options.conversion;
  for (const auto& [option, type] : {std::pair{"--weights", weights},
                                     {"--precision", precision},
                                     {"--act", act},
                                     {"--state-type", state}}) {
    if (!type.empty()) words.insert(words.end(), {option, type});
  }
  return words;
}

}  // namespace tiletune::api
