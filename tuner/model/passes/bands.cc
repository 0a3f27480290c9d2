#include "tuner/model/passes/bands.h"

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
struct Band {
  int value;
  int64_t begin = 0;
};

class Cutter {
 public:
  Cutter(Flow& flow, std::span<const int> chain) : flow_(flow), chain_(chain) {}

  Map Cut(int64_t count) {
    const int last = chain_.back();
    const int64_t rows = RowsOf(flow_[last]);
    const int64_t size = flow_[last].size();
    std::vector<int> bands;
    Shape sizes;
    for (int64_t i = 0; i < count; ++i) {
      const Range range = Range{rows * i / count, rows * (i + 1) / count} * (size / rows);
      bands.push_back(Make(last, range).value);
      sizes.push_back(range.size());
    }
    const auto read = [&](size_t which, const Term& within) {
      return Term(Read{bands[which], {sizes[which]}}, flow_[last].element, {within});
    };
    return {{size}, Choose(PositionOn(0, size), sizes, read)};
  }

 private:
  bool IsInChain(int id) const { return std::ranges::count(chain_, id) > 0; }

  // It has at least the range.
  Band Make(int id, const Range& range) {
    if (!IsInChain(id)) return {id};
    const int64_t length = flow_[id].size() / RowsOf(flow_[id]);
    const Range rows = range.InRows(length);
    return {flow_[id].As<Map>() != nullptr ? MakeMap(id, rows) : MakeProduct(id, rows),
            rows.begin * length};
  }

  // A product takes its operands as they lie, so a band with more than the range is trimmed.
  int MakeExact(int id, const Range& range, int reader) {
    const Band band = Make(id, range);
    const Value& value = flow_[band.value];
    if (value.size() == range.size()) return band.value;
    const Term read(Read{band.value, {value.size()}}, value.element,
                    {PositionOn(0, range.size()) + (range.begin - band.begin)});
    return flow_.Add(Map{{range.size()}, read}, {flow_[reader].origin.node});
  }

  int MakeMap(int id, const Range& rows) {
    const Map& map = *flow_[id].As<Map>();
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
      const int64_t last = flow_[read->tensor].size() - 1;
      Range& range = needed[read->tensor];
      range = {std::min(range.begin, std::clamp<int64_t>(low, 0, last)),
               std::max(range.end, std::clamp<int64_t>(high, 0, last) + 1)};
    }
    std::map<int, Band> bands;
    for (const auto& [tensor, range] : needed) bands.emplace(tensor, Make(tensor, range));
    const auto from_band = [&](const Term& part) {
      const auto* read = part.As<Read>();
      if (read == nullptr || !bands.contains(read->tensor)) return part;
      const auto [value, begin] = bands.at(read->tensor);
      return Term(Read{value, {flow_[value].size()}}, part.element(), {OffsetOf(part) - begin});
    };
    return flow_.Add(Map{shape, Rewrite(term, from_band)}, {flow_[id].origin.node});
  }

  int MakeProduct(int id, const Range& rows) {
    Product product = *flow_[id].As<Product>();
    Workload& w = product.workload;
    if (!product.whole) product.whole = w;
    const int64_t all_rows = RowsOf(flow_[id]);
    const auto take = [&](const std::string& name, const Range& taken, int64_t of) {
      if (const auto found = product.operands.find(name); found != product.operands.end())
        found->second = MakeExact(found->second, taken * (flow_[found->second].size() / of), id);
    };
    take("residual", rows, all_rows);
    if (w.batch == 1 && w.window && w.window->images == 1) {
      const int64_t height = w.window->down.extent;
      take("data", NarrowSweep(w.window->down, rows), height);
    } else {
      take("data", rows, all_rows);
      if (w.batch > 1) take("weight", rows, all_rows);
      (w.batch > 1 ? w.batch : w.window ? w.window->images : w.m) = rows.size();
    }
    if (w.window) w = WithWindow(w, *w.window);
    return flow_.Add(product, Output(w).shape, {flow_[id].origin.node});
  }

  // Leaves it only these stops, and returns the rows of the image that they need.
  static Range NarrowSweep(Sweep& sweep, const Range& stops) {
    const int64_t first = sweep.At<int64_t>(stops.begin, 0);
    const int64_t end = sweep.At<int64_t>(stops.end - 1, sweep.taps - 1) + 1;
    const Range rows{std::max<int64_t>(first, 0), std::min(end, sweep.extent)};
    sweep.extent = rows.size();
    sweep.before = rows.begin - first;
    sweep.after = end - rows.end;
    return rows;
  }

  Flow& flow_;
  const std::span<const int> chain_;
};

}  // namespace

int64_t RowsOf(const Value& value) {
  if (const auto* map = value.As<Map>()) {
    const auto axis = std::ranges::find_if(map->shape, [](int64_t extent) { return extent > 1; });
    return axis == map->shape.end() || !map->unroll.empty() ? 1 : *axis;
  }
  const Workload& w = value.As<Product>()->workload;
  if (w.batch > 1) return w.batch;
  if (!w.window) return w.m;
  return w.window->images > 1 ? w.window->images : w.window->down.Stops();
}

bool CanBeCut(const Value& value) {
  const auto* product = value.As<Product>();
  if (product != nullptr && product->workload.window) {
    // A band that lay wholly in the padding would have no image.
    const Sweep& down = product->workload.window->down;
    if (std::max(down.before, down.after) >= down.Reach()) return false;
  }
  return RowsOf(value) > 1;
}

Map CutChain(Flow& flow, std::span<const int> chain, int64_t count) {
  return Cutter(flow, chain).Cut(count);
}

}  // namespace tiletune::model
