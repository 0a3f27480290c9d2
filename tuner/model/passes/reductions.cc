// Undoes the fusion that suits a CPU's loops and not a GPU's workgroups.

#include <algorithm>

#include "kernels/gen/gpu_map.h"
#include "kernels/gen/map_axes.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

// One workgroup would take too long over a row of more.
constexpr int64_t kMaxRowLength = 8192;

// One that is shared by more than a row of the map, or by a row that is too long.
std::optional<Term> FindWideReduction(const Map& map) {
  const Terms reductions = OpenReductions(map.term);
  size_t deepest = 0;
  for (const Term& reduction : reductions) deepest = std::max(deepest, LevelOf(reduction));
  const auto is_wide = [&](const Term& reduction) {
    const auto row = [&](size_t level) {
      return ElementCount(Sizes(map.shape.begin() + static_cast<int>(level), map.shape.end()))
          .high();
    };
    return row(LevelOf(reduction)) > std::min(row(deepest), kMaxRowLength);
  };
  const auto found = std::ranges::find_if(reductions, is_wide);
  return found == reductions.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

void SetReductionsApart(Graph& graph) {
  for (const int id : graph.Steps()) {
    while (const auto* map = graph[id].As<Map>()) {
      const std::optional<Term> reduction = FindWideReduction(*map);
      if (!reduction) break;
      Sizes shape = map->shape;
      shape.resize(LevelOf(*reduction));
      const int apart = graph.Add(Map{shape, *reduction}, {graph[id].location.node});
      graph.Redefine(
          id, Map{map->shape, Replace(map->term, *reduction, ReadInOrder(graph, apart, shape)),
                  map->unroll});
    }
  }
}

}  // namespace tiletune::model
