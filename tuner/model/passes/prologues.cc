// Maps into the kernels that read them.

#include <algorithm>

#include "kernels/gen/prologue.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

// The call with the map as its prologue, if that can be.
std::optional<KernelCall> WithPrologue(const Graph& graph, KernelCall call, const Map& map,
                                       int64_t columns) {
  const std::optional<Size> rows = ExactQuotient(ElementCount(map.shape), columns);
  std::vector<int> sources;
  for (const Term& read : TensorsRead(map.term)) sources.push_back(read.As<Read>()->tensor);
  const auto floats =
      std::ranges::find(sources, Element::kF32, [&](int id) { return graph[id].element; });
  if (!rows || floats == sources.end() || !map.unroll.empty()) return std::nullopt;
  std::iter_swap(sources.begin(), floats);

  const Sizes shape = {*rows, columns};
  const Term term = ElementAt(map, IndicesOf(map.shape, OffsetOf(shape, PositionsIn(shape))));
  call.prologue = {shape, RenumberReads(term, [&](int id) {
                     return static_cast<int>(std::ranges::find(sources, id) - sources.begin());
                   })};
  if (TensorsRead(term).size() != sources.size() || !SuitsPrologue(*call.prologue))
    return std::nullopt;
  for (int i = 0; i < std::ssize(sources); ++i)
    call.operands[i == 0 ? call.workload->Inputs()[0].name : SourceName(i)] = sources[i];
  return call;
}

}  // namespace

void FusePrologues(Graph& graph, const Overlaps& overlaps, Decisions& decisions) {
  const std::vector<std::set<int>> readers = graph.Readers();
  std::set<int> placed;
  for (const auto& [part, whole] : overlaps) placed.insert({part, whole.first});
  for (const int id : graph.Steps()) {
    const auto* const call = graph[id].As<KernelCall>();
    const std::optional<int64_t> columns =
        call != nullptr ? call->workload->PrologueColumns(call->open_sizes) : std::nullopt;
    if (!columns) continue;
    const int input = call->operands.at(call->workload->Inputs()[0].name);
    const auto* const map = graph[input].As<Map>();
    const auto is_input = [&](const auto& operand) { return operand.second == input; };
    if (map == nullptr || graph[input].is_constant || readers[input].size() != 1 ||
        placed.contains(input) || std::ranges::count_if(call->operands, is_input) != 1)
      continue;
    const std::optional<KernelCall> fused = WithPrologue(graph, *call, *map, *columns);
    if (!fused) continue;
    const std::string site =
        fmt::format("prologue of {} operations before {}", CountOperations({{}, map->term}),
                    Spell(Tunable(call->workload)));
    const std::set nodes = {graph[input].location.node, graph[id].location.node};
    if (decisions.Decide(site, {Topic::kFusion, {"fused", "apart"}, nodes}) == 0)
      graph.Redefine(id, *fused);
  }
}

}  // namespace tiletune::model
