// A band is a range of a tensor's elements, as they lie in memory. To make a band of a step, bands
// are made of what it reads, and so on back to the start of the chain.

#include <algorithm>

#include "common/arithmetic.h"
#include "common/interrupt.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

// The steps that a chain may have before and after the tensor that it is meant to shrink.
constexpr size_t kMostBefore = 2;
constexpr size_t kMostAfter = 3;

// What a step costs beyond its work, in operations.
constexpr double kStepCost = 1e5;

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

// The outermost axis along which a step can be cut.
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

class Cutter {
 public:
  Cutter(Flow& flow, std::span<const int> chain) : flow_(flow), chain_(chain) {}

  // The last step of the chain becomes a copy of its bands.
  void Cut(int64_t count) {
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
    flow_.Redefine(last, Map{{size}, Choose(PositionOn(0, size), sizes, read)});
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

bool CanBeCut(const Value& value) {
  const auto* product = value.As<Product>();
  if (product != nullptr && product->workload.window) {
    // A band that lay wholly in the padding would have no image.
    const Sweep& down = product->workload.window->down;
    if (std::max(down.before, down.after) >= down.Reach()) return false;
  }
  return RowsOf(value) > 1;
}

// What is alive while each step runs.
struct Occupancy {
  explicit Occupancy(const Flow& flow) : steps(flow.Steps()), bytes(steps.size()) {
    for (size_t i = 0; i < steps.size(); ++i) {
      for (const int read : flow[steps[i]].Reads()) {
        if (const auto life = lives.find(read); life != lives.end()) life->second.second = i;
      }
      if (std::ranges::count(flow.outputs, steps[i], &NamedValue::value) == 0)
        lives[steps[i]] = {i, i};
    }
    for (const auto& [id, life] : lives) {
      for (size_t i = life.first; i <= life.second; ++i) bytes[i] += flow[id].bytes();
    }
  }

  std::vector<int> steps;
  std::vector<int64_t> bytes;
  // By value, its first step and its last. The caller has the outputs.
  std::map<int, std::pair<size_t, size_t>> lives;
};

// Those through the value, in which each step but the last is read only by the next.
std::vector<std::vector<int>> ChainsThrough(const Flow& flow, int id, const Occupancy& occupancy,
                                            const std::vector<std::set<int>>& readers) {
  const auto is_inner = [&](int value) {
    return occupancy.lives.contains(value) && readers[value].size() == 1 &&
           !readers[value].contains(Flow::kCaller) && CanBeCut(flow[value]);
  };
  std::vector<std::vector<int>> chains;
  for (std::vector<int> start = {id}; is_inner(start[0]) && start.size() <= 1 + kMostBefore;) {
    for (std::vector<int> chain = start;
         is_inner(chain.back()) && chain.size() < start.size() + kMostAfter;) {
      chain.push_back(*readers[chain.back()].begin());
      if (CanBeCut(flow[chain.back()])) chains.push_back(chain);
    }
    std::vector<int> reads = flow[start[0]].Reads();
    std::erase_if(reads, [&](int read) { return !is_inner(read); });
    if (reads.empty()) break;
    start.insert(start.begin(),
                 std::ranges::max(reads, {}, [&](int r) { return flow[r].bytes(); }));
  }
  return chains;
}

struct Trial {
  // By how much the chain's steps pass the limit, and then the work that the cut adds.
  std::pair<int64_t, double> merit;
  Flow flow;
};

double WorkOf(const Value& value) {
  const auto* map = value.As<Map>();
  return kStepCost +
         (map != nullptr ? 4 * CountOperations(*map) : Flops(value.As<Product>()->workload));
}

Trial TryCut(const Flow& flow, std::span<const int> chain, int64_t bands, int64_t most_bytes) {
  Trial trial{.flow = flow};
  Cutter(trial.flow, chain).Cut(bands);
  auto& [excess, work] = trial.merit;
  const Occupancy occupancy(trial.flow);
  bool has_begun = false;
  for (size_t i = 0; i == 0 || occupancy.steps[i - 1] != chain.back(); ++i) {
    const int id = occupancy.steps[i];
    const bool is_new = id >= flow.size() || id == chain.back();
    has_begun = has_begun || is_new;
    if (has_begun) excess = std::max(excess, occupancy.bytes[i] - most_bytes);
    if (is_new) work += WorkOf(trial.flow[id]);
  }
  for (const int id : chain) work -= WorkOf(flow[id]);
  return trial;
}

// The best cut of a chain through a tensor that is alive at the step, if any lowers that peak.
std::optional<Flow> LowerPeak(const Flow& flow, const Occupancy& occupancy, size_t step,
                              int64_t most_bytes, int64_t most_bands) {
  const std::vector<std::set<int>> readers = flow.Readers();
  const int64_t peak = occupancy.bytes[step];
  std::set<std::vector<int>> chains;
  for (const auto& [id, life] : occupancy.lives) {
    if (life.first > step || step > life.second || 4 * flow[id].bytes() < peak) continue;
    for (const std::vector<int>& chain : ChainsThrough(flow, id, occupancy, readers))
      chains.insert(chain);
  }
  std::optional<Trial> best;
  for (const std::vector<int>& chain : chains) {
    // A cut must gain a sixteenth, or reach the limit.
    int64_t bar = std::max<int64_t>(peak - peak / 16 - most_bytes, 0);
    const int64_t most = std::min(most_bands, RowsOf(flow[chain.back()]));
    for (int64_t bands = 2; bands <= most && bar >= 0; bands *= 2) {
      ThrowIfInterrupted();
      Trial trial = TryCut(flow, chain, bands, most_bytes);
      const int64_t excess = trial.merit.first;
      if (excess > bar) continue;
      bar = excess == 0 ? -1 : std::max<int64_t>(excess - (excess + most_bytes) / 16, 0);
      if (!best || trial.merit < best->merit) best = std::move(trial);
    }
  }
  return best ? std::optional(std::move(best->flow)) : std::nullopt;
}

}  // namespace

int CutIntoBands(Flow& flow, int64_t most_bytes, int64_t most_bands) {
  for (int cuts = 0;; ++cuts) {
    const Occupancy occupancy(flow);
    const auto peak = std::ranges::max_element(occupancy.bytes);
    if (peak == occupancy.bytes.end() || *peak <= most_bytes) return cuts;
    std::optional<Flow> lower =
        LowerPeak(flow, occupancy, peak - occupancy.bytes.begin(), most_bytes, most_bands);
    if (!lower) return cuts;
    flow = std::move(*lower);
  }
}

}  // namespace tiletune::model
