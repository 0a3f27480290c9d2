#include "tuner/model/passes/passes.h"
#include "tuner/model/graph/verify.h"

namespace tiletune::model {
namespace {

void RunPass(Graph& graph, const PlanOptions& options, std::string_view name,
             const std::function<void(Graph&)>& pass) {
  ChangeEachGraph(graph, pass);
  if (options.after_pass) options.after_pass(name, graph);
  Verify(graph, name);
}

void SettleWeights(Graph& graph, const PlanOptions& options, Decisions& decisions) {
  RunPass(graph, options, "choose-forms", [&](Graph& g) { ChooseForms(g, decisions); });
  RunPass(graph, options, "keep-weights-narrow",
          [&](Graph& g) { KeepWeightsNarrow(g, options.math); });
}

}  // namespace

// It keeps to the usual forms, since which numbers are rounded hangs on those.
void Convert(Graph& graph, const PlanOptions& options) {
  RunPass(graph, options, "lower", [](Graph& /*as_it_is*/) {});
  if (!options.conversion.is_asked()) return;
  Decisions usual;
  SettleWeights(graph, options, usual);
  RunPass(graph, options, "convert-types", [&](Graph& g) { ConvertTypes(g, options.conversion); });
}

void Optimise(Graph& graph, const PlanOptions& options, Decisions& decisions) {
  const auto run = std::bind_front(RunPass, std::ref(graph), std::cref(options));
  if (!options.conversion.is_asked()) SettleWeights(graph, options, decisions);
  if (!graph.states.empty())
    run("keep-state", [&](Graph& g) { KeepState(g, options.conversion.state == "f16"); });
  if (options.math != Math::kStrict)
    run("fuse-attention", [&](Graph& g) { FuseAttention(g, decisions); });
  run("join-projections", [&](Graph& g) { JoinProjections(g, decisions); });
  run("narrow-scales", NarrowScales);
  run("choose-layouts", [&](Graph& g) { ChooseLayouts(g, decisions); });
  if (options.math == Math::kFast)
    run("winograd", [&](Graph& g) { UseWinograd(g, options.max_workspace_bytes); });
  run("tabulate-bytes", TabulateBytes);
  run("fuse-chains", FuseChains);
  run("fuse-steps", FuseSteps);
  run("fuse-the-rest", FuseTheRest);
  run("fuse-formulas", [&](Graph& g) { FuseFormulas(g, decisions); });
  if (!graph.states.empty()) {
    run("fuse-appends", FuseAppends);
    run("drop-repeated-checks", DropRepeatedChecks);
  }
  run("give-outputs-steps", GiveOutputsSteps);
}

void ChooseForms(Graph& graph, Decisions& decisions) {
  for (const int id : graph.Steps()) {
    const std::optional<Forms> forms = std::exchange(graph.forms(id), std::nullopt);
    if (!forms) continue;
    const size_t chosen =
        decisions.Decide(forms->site, {Topic::kForm, forms->names, {graph[id].location.node}});
    graph.Redefine(
        id, Map{graph[id].shape, ReadInOrder(graph, forms->values[chosen], graph[id].shape)});
  }
}

void DropRepeatedChecks(Graph& graph) {
  const auto without_status = [](const Term& part) {
    const auto* lookup = part.As<Lookup>();
    return lookup == nullptr ? part : LookUp(part[0], {lookup->extent, 0, lookup->is_check});
  };
  std::set<Digest> seen;
  std::erase_if(graph.checks, [&](int id) {
    const auto* map = graph[id].As<Map>();
    return map != nullptr && !seen.insert(Rewrite(map->term, without_status).digest()).second;
  });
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

}  // namespace tiletune::model
