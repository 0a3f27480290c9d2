#include "tuner/model/passes/passes.h"

namespace tiletune::model {

void Optimise(Graph& graph, const PlanOptions& options) {
  ChooseLayouts(graph);
  if (options.math == Math::kFast) UseWinograd(graph, options.max_workspace_bytes);
  FuseChains(graph);
  FuseSteps(graph);
  FuseTheRest(graph);
  FuseFormulas(graph);
  GiveOutputsSteps(graph);
}

void GiveOutputsSteps(Graph& graph) {
  std::set<int> taken;
  for (NamedValue& output : graph.outputs) {
    const Value& value = graph[output.value];
    const auto* map = value.As<Map>();
    const int source = map != nullptr ? AliasOf(graph, *map).value_or(output.value) : output.value;
    const bool is_free = !graph[source].is_constant && graph[source].As<Input>() == nullptr &&
                         taken.insert(source).second;
    output.value = is_free ? source
                           : graph.Add(Map{output.shape, ReadInOrder(graph, source, output.shape)},
                                       value.location);
  }
}

Term Inline(const Term& term, int value, const Map& map) {
  return Rewrite(term, [&](const Term& part) {
    const auto* read = part.As<Read>();
    if (read == nullptr || read->tensor != value) return part;
    return ElementAt(map,
                     read->shape == map.shape ? part.args() : IndicesOf(map.shape, OffsetOf(part)));
  });
}

}  // namespace tiletune::model
