#include "tuner/model/passes/row_tiling.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "kernels/map/formula.h"
#include "kernels/map/rewrite.h"

namespace tiletune::model {
namespace {

struct Range {
  int64_t begin = INT64_MAX;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  Range operator*(int64_t factor) const { return {begin * factor, end * factor}; }
  // The rows of this length that it touches.
  Range InRows(int64_t length) const { return {begin / length, CeilDiv(end, length)}; }
};

// A value that holds another's elements from `begin` on.
struct RowTile {
  int value;
  int64_t begin = 0;
};

class Cutter {
 public:
  Cutter(Graph& graph, std::span<const int> chain) : graph_(graph), chain_(chain) {}

  Map Cut(int64_t count) {
    const int last = chain_.back();
    const int64_t rows = RowsOf(graph_[last]);
    const int64_t size = graph_[last].size();
    std::vector<int> tiles;
    Shape sizes;
    for (int64_t i = 0; i < count; ++i) {
      const Range range = Range{rows * i / count, rows * (i + 1) / count} * (size / rows);
      tiles.push_back(Make(last, range).value);
      sizes.push_back(range.size());
    }
    const auto read = [&](size_t which, const Term& within) {
      return Term(Read{tiles[which], {sizes[which]}}, graph_[last].element, {within});
    };
    return {{size}, Choose(PositionOn(0, size), sizes, read)};
  }

 private:
  bool IsInChain(int id) const { return std::ranges::count(chain_, id) > 0; }

  // It has at least the range.
  RowTile Make(int id, const Range& range) {
    if (!IsInChain(id)) return {id};
    const int64_t length = graph_[id].size() / RowsOf(graph_[id]);
    const Range rows = range.InRows(length);
    return {graph_[id].As<Map>() != nullptr ? MakeMap(id, rows) : MakeCall(id, rows),
            rows.begin * length};
  }

  // A product takes its operands as they lie, so a row tile with more than the range is trimmed.
  int MakeExact(int id, const Range& range, int reader) {
    const RowTile tile = Make(id, range);
    const Value& value = graph_[tile.value];
    if (value.size() == range.size()) return tile.value;
    const Term read(Read{tile.value, {value.size()}}, value.element,
                    {PositionOn(0, range.size()) + (range.begin - tile.begin)});
    return graph_.Add(Map{{range.size()}, read}, {graph_[reader].location.node});
  }

  int MakeMap(int id, const Range& rows) {
    const Map& map = *graph_[id].As<Map>();
    Shape shape = map.shape;
    const auto axis = std::ranges::find_if(shape, [](int64_t extent) { return extent > 1; });
    *axis = rows.size();
    Terms at = PositionsIn(shape);
    at[axis - shape.begin()] = at[axis - shape.begin()] + rows.begin;
    const Term term = ElementAt(map, at);

    std::map<int, Range> needed;
    for (const Term& part : Subterms(term)) {
      const auto* read = part.As<Read>();
      if (read == nullptr || !IsInChain(read->tensor)) continue;
      const auto [low, high] = OffsetOf(part).bounds();
      const int64_t last = graph_[read->tensor].size() - 1;
      Range& range = needed[read->tensor];
      range = {std::min(range.begin, std::clamp<int64_t>(low, 0, last)),
               std::max(range.end, std::clamp<int64_t>(high, 0, last) + 1)};
    }
    std::map<int, RowTile> tiles;
    for (const auto& [tensor, range] : needed) tiles.emplace(tensor, Make(tensor, range));
    const auto from_tile = [&](const Term& part) {
      const auto* read = part.As<Read>();
      if (read == nullptr || !tiles.contains(read->tensor)) return part;
      const auto [value, begin] = tiles.at(read->tensor);
      return Term(Read{value, {graph_[value].size()}}, part.element(), {OffsetOf(part) - begin});
    };
    return graph_.Add(Map{shape, Rewrite(term, from_tile)}, {graph_[id].location.node});
  }

  int MakeCall(int id, const Range& rows) {
    KernelCall call = *graph_[id].As<KernelCall>();
    Workload& w = call.workload;
    if (!call.whole) call.whole = w;
    const int64_t all_rows = RowsOf(graph_[id]);
    const auto take = [&](const std::string& name, const Range& taken, int64_t of) {
      if (const auto found = call.operands.find(name); found != call.operands.end())
        found->second = MakeExact(found->second, taken * (graph_[found->second].size() / of), id);
    };
    take("residual", rows, all_rows);
    if (w.batch == 1 && w.window && w.window->images == 1) {
      const int64_t height = w.window->down.extent;
      take("data", NarrowAxis(w.window->down, rows), height);
    } else {
      take("data", rows, all_rows);
      if (w.batch > 1) take("weight", rows, all_rows);
      (w.batch > 1 ? w.batch : w.window ? w.window->images : w.m) = rows.size();
    }
    if (w.window) w = WithWindow(w, *w.window);
    return graph_.Add(call, Output(w).shape, {graph_[id].location.node});
  }

  // Leaves it only these stops, and returns the rows of the image that they need.
  static Range NarrowAxis(WindowAxis& axis, const Range& stops) {
    const int64_t first = axis.At<int64_t>(stops.begin, 0);
    const int64_t end = axis.At<int64_t>(stops.end - 1, axis.taps - 1) + 1;
    const Range rows{std::max<int64_t>(first, 0), std::min(end, axis.extent)};
    axis.extent = rows.size();
    axis.before = rows.begin - first;
    axis.after = end - rows.end;
    return rows;
  }

  Graph& graph_;
  const std::span<const int> chain_;
};

}  // namespace

int64_t RowsOf(const Value& value) {
  if (const auto* map = value.As<Map>()) {
    const auto axis = std::ranges::find_if(map->shape, [](int64_t extent) { return extent > 1; });
    return axis == map->shape.end() || !map->unroll.empty() ? 1 : *axis;
  }
  const Workload& w = value.As<KernelCall>()->workload;
  if (w.batch > 1) return w.batch;
  if (!w.window) return w.m;
  return w.window->images > 1 ? w.window->images : w.window->down.Stops();
}

bool CanBeCut(const Value& value) {
  const auto* call = value.As<KernelCall>();
  if (call != nullptr && call->workload.window) {
    // A row tile that lay wholly in the padding would have no image.
    const WindowAxis& down = call->workload.window->down;
    if (std::max(down.before, down.after) >= down.Reach()) return false;
  }
  return RowsOf(value) > 1;
}

Map CutChain(Graph& graph, std::span<const int> chain, int64_t count) {
  return Cutter(graph, chain).Cut(count);
}

}  // namespace tiletune::model
