#include "tuner/model/passes/row_tiling.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "kernels/map/formula.h"
#include "kernels/map/rewrite.h"

namespace tiletune::model {
namespace {

// A value that holds another's elements from `begin` on.
struct Tile {
  int value;
  int64_t begin = 0;
};

class Cutter {
 public:
  Cutter(Graph& graph, std::span<const int> chain, Overlaps& overlaps)
      : graph_(graph), chain_(chain), overlaps_(overlaps) {}

  Map Cut(int64_t count) {
    const int last = chain_.back();
    const int64_t rows = RowsOf(graph_[last]);
    const int64_t size = graph_[last].size().fixed();
    std::vector<int> tiles;
    Shape sizes;
    for (int64_t i = 0; i < count; ++i) {
      const Interval range = Interval{rows * i / count, rows * (i + 1) / count} * (size / rows);
      tiles.push_back(Make(last, range).value);
      sizes.push_back(range.size());
    }
    const bool are_all_steps =
        std::ranges::none_of(tiles, [&](int tile) { return graph_[tile].is_constant; });
    for (int64_t i = 0, begin = 0; are_all_steps && i < count; begin += sizes[i++])
      overlaps_[tiles[i]] = {last, begin};
    const auto read = [&](size_t which, const Term& within) {
      return Term(Read{tiles[which], {sizes[which]}}, graph_[last].element, {within});
    };
    return {{size}, Choose(PositionOn(0, size), sizes, read)};
  }

 private:
  bool IsInChain(int id) const { return std::ranges::count(chain_, id) > 0; }

  // It has at least the range.
  Tile Make(int id, const Interval& range) {
    if (!IsInChain(id)) return {id};
    const int64_t length = graph_[id].size().fixed() / RowsOf(graph_[id]);
    const Interval rows{range.begin / length, CeilDiv(range.end, length)};
    return {graph_[id].As<Map>() != nullptr ? MakeMap(id, rows) : MakeCall(id, rows),
            rows.begin * length};
  }

  // A product takes its operands as they lie, so a row tile with more than the range is trimmed.
  int MakeExact(int id, const Interval& range, int reader) {
    const Tile tile = Make(id, range);
    const Value& value = graph_[tile.value];
    if (value.size().fixed() == range.size()) return tile.value;
    const Term read(Read{tile.value, {value.size().fixed()}}, value.element,
                    {PositionOn(0, range.size()) + (range.begin - tile.begin)});
    const int slice = graph_.Add(Map{{range.size()}, read}, {graph_[reader].location.node});
    overlaps_[slice] = {tile.value, range.begin - tile.begin};
    return slice;
  }

  int MakeMap(int id, const Interval& rows) {
    const Map& map = *graph_[id].As<Map>();
    Shape shape = map.shape.fixed();
    const auto axis = std::ranges::find_if(shape, [](int64_t extent) { return extent > 1; });
    *axis = rows.size();
    Terms at = PositionsIn(shape);
    at[axis - shape.begin()] = at[axis - shape.begin()] + rows.begin;
    const Term term = ElementAt(map, at);

    std::map<int, Interval> needed;
    for (const Term& part : Subterms(term)) {
      const auto* read = part.As<Read>();
      if (read == nullptr || !IsInChain(read->tensor)) continue;
      const auto [low, high] = OffsetOf(part).bounds();
      const int64_t last = graph_[read->tensor].size().fixed() - 1;
      Interval& range = needed.try_emplace(read->tensor, INT64_MAX, 0).first->second;
      range = {std::min(range.begin, std::clamp<int64_t>(low.fixed(), 0, last)),
               std::max(range.end, std::clamp<int64_t>(high.fixed(), 0, last) + 1)};
    }
    std::map<int, Tile> tiles;
    for (const auto& [tensor, range] : needed) tiles.emplace(tensor, Make(tensor, range));
    const auto from_tile = [&](const Term& part) {
      const auto* read = part.As<Read>();
      if (read == nullptr || !tiles.contains(read->tensor)) return part;
      const auto [value, begin] = tiles.at(read->tensor);
      return Term(Read{value, {graph_[value].size().fixed()}}, part.element(),
                  {OffsetOf(part) - begin});
    };
    return graph_.Add(Map{shape, Rewrite(term, from_tile)}, {graph_[id].location.node});
  }

  int MakeCall(int id, const Interval& rows) {
    KernelCall call = *graph_[id].As<KernelCall>();
    const RowTile tile = call.workload->TileRows(rows);
    call.whole = call.whole.value_or(call.workload);
    call.workload = tile.workload;
    for (const auto& [name, part] : tile.inputs)
      call.operands[name] = MakeExact(call.operands.at(name), part, id);
    return graph_.Add(call, call.workload->Output().shape, {graph_[id].location.node});
  }

  Graph& graph_;
  const std::span<const int> chain_;
  Overlaps& overlaps_;
};

}  // namespace

int64_t RowsOf(const Value& value) {
  if (const auto* map = value.As<Map>()) {
    if (!map->is_fixed()) return 1;
    const Shape shape = map->shape.fixed();
    const auto axis = std::ranges::find_if(shape, [](int64_t extent) { return extent > 1; });
    return axis == shape.end() || !map->unroll.empty() ? 1 : *axis;
  }
  const auto* call = value.As<KernelCall>();
  return call != nullptr && call->open_sizes.empty() ? call->workload->Rows() : 1;
}

Map CutChain(Graph& graph, std::span<const int> chain, int64_t count, Overlaps* overlaps) {
  Overlaps unwanted;
  return Cutter(graph, chain, overlaps != nullptr ? *overlaps : unwanted).Cut(count);
}

}  // namespace tiletune::model
