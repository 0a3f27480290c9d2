#include "tuner/model/passes/passes.h"
#include "tuner/model/graph/verify.h"

namespace tiletune::model {

void Optimise(Graph& graph, const PlanOptions& options) {
  const auto run = [&](std::string_view name, const std::function<void(Graph&)>& pass) {
    ChangeEachGraph(graph, pass);
    if (options.after_pass) options.after_pass(name, graph);
    Verify(graph, name);
  };
  run("lower", [](Graph& /*as_it_is*/) {});
  run("keep-weights-narrow", [&](Graph& g) { KeepWeightsNarrow(g, options.math); });
  if (options.conversion.is_asked())
    run("convert-types", [&](Graph& g) { ConvertTypes(g, options.conversion); });
  if (!graph.states.empty()) run("keep-state", KeepState);
  run("choose-layouts", ChooseLayouts);
  if (options.math == Math::kFast)
    run("winograd", [&](Graph& g) { UseWinograd(g, options.max_workspace_bytes); });
  run("fuse-chains", FuseChains);
  run("fuse-steps", FuseSteps);
  run("fuse-the-rest", FuseTheRest);
  run("fuse-formulas", FuseFormulas);
  run("give-outputs-steps", GiveOutputsSteps);
}

void GiveOutputsSteps(Graph& graph) {
  std::set<int> taken;
  for (NamedValue& output : graph.outputs) {
    const int source = PastAlias(graph, output.value);
    const bool is_free = !graph[source].is_constant && graph[source].As<Input>() == nullptr &&
                         taken.insert(source).second;
    output.value = is_free ? source
                           : graph.Add(Map{output.shape, ReadInOrder(graph, source, output.shape)},
                                       graph[output.value].location);
  }
}

Term Inline(const Term& term, int value, const Map& map) {
  return Rewrite(term, [&](const Term& part) {
    if (!IsReadOf(part, value)) return part;
    const bool has_its_shape = part.As<Read>()->shape == map.shape;
    return ElementAt(map, has_its_shape ? part.args() : IndicesOf(map.shape, OffsetOf(part)));
  });
}

}  // namespace tiletune::model
