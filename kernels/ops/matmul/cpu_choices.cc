#include "kernels/ops/matmul/cpu_choices.h"

#include <algorithm>
#include <set>

#include "kernels/gen/streaming_tile.h"
#include "kernels/gen/work_items.h"
#include "kernels/ops/matmul/cpu_cost.h"
#include "kernels/ops/matmul/cpu_knobs.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

using SizeSet = std::set<int64_t>;

constexpr int64_t kMaxVectors = 8;
constexpr int64_t kShallowestBlock = 64;

struct TileForm {
  bool pack;
  int64_t group;
  Pipeline pipeline = Pipeline::kNo;
  bool pack_data = false;
  Unit unit = Unit::kVectors;
};

// The words in a streaming vector.
int64_t StreamingLanes(const MatmulProblem& p) { return p.target.sme_vector_bytes / 4; }

SizeSet RowTiles(const MatmulProblem& p, const TileForm& form) {
  SizeSet sizes;
  if (form.unit != Unit::kVectors) {
    for (const int64_t rows :
         {int64_t{kMaxRowsOneByOne}, 2 * StreamingLanes(p), 4 * StreamingLanes(p)})
      sizes.insert(Axis::Balanced(p.params.m, rows).size);
    return sizes;
  }
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 24, 28}) {
    if (rows < p.target.isa.registers - 1) sizes.insert(Axis::Balanced(p.params.m, rows).size);
  }
  return sizes;
}

// Whole vectors, or all of N. Groups are for widths that plain vectors would not fill.
SizeSet ColumnTiles(const MatmulProblem& p, const TileForm& form) {
  if (p.params.panel) return {std::min(p.params.panel->columns, p.params.n)};
  if (form.unit != Unit::kVectors)
    return {std::min(2 * StreamingLanes(p), p.params.n),
            std::min(4 * StreamingLanes(p), p.params.n)};
  const MicroKernel m = MicroKernelFor(p);
  const int group = MainPanel(p, {.pack = form.pack, .group = form.group}).group / m.depth;
  SizeSet sizes;
  for (int64_t vectors = 1; vectors <= kMaxVectors + (group == 4 ? 1 : 0); ++vectors) {
    const int64_t columns = std::min(vectors * m.lanes / group, p.params.n);
    const bool is_for_pairs = m.can_pair_rows() && group == 2 && vectors % 2 == 0;
    if (group == 1 || group == m.lanes || is_for_pairs || p.params.n % columns == 0)
      sizes.insert(columns);
  }
  return sizes;
}

std::vector<TileForm> TileForms(const MatmulProblem& p) {
  std::vector<TileForm> forms;
  for (const int group : kGroups) forms.push_back({true, group});
  if (!p.params.packs_ahead) forms.push_back({false, 1});
  if (CanPipeline(p)) {
    for (const bool pack_data : {false, true})
      forms.push_back({true, 1, p.target.pipeline, pack_data});
  }
  for (const Unit unit : UnitsFor(p)) {
    if (const StreamingKernel* kernel = StreamingKernelFor(p, unit))
      forms.push_back(
          {.pack = true, .group = kernel->depth / MicroKernelFor(p).depth, .unit = unit});
  }
  if (const std::optional<PanelLayout> panel = p.params.panel)
    std::erase_if(forms,
                  [&](const TileForm& form) { return !form.pack || form.group != panel->group; });
  return forms;
}

// Blocks matter only to operands that outgrow the first-level cache.
bool FitsInL1(const MatmulProblem& p) {
  const MatmulParams& w = p.params;
  return (w.m * DataBytes(p) + w.n * WeightBytes(p)) * w.k +
             w.m * w.n * TraitsOf(OutputElement(w)).bytes <=
         p.target.l1_bytes;
}

std::vector<Value> WithBlocks(const MatmulProblem& p, int64_t extent, const SizeSet& tiles,
                              const SizeSet& blocks) {
  std::vector<Value> values;
  for (const int64_t tile : tiles) {
    const int64_t all = CeilDiv(extent, tile);
    for (const int64_t block : blocks) {
      if (block < all && !FitsInL1(p)) values.emplace_back(Factors{block, tile});
    }
    values.emplace_back(Factors{all, tile});
  }
  return values;
}

// Four steps, or all that one load of data brings.
int64_t UsualUnroll(const MatmulProblem& p) {
  const MicroKernel m = MicroKernelFor(p);
  return m.by_lane() ? m.values() : 4 * m.depth;
}

// A block of weights stays in L2, with room for the next, and is swept by one row tile after
// another. K is cut only when it must be, since each cut costs a pass over the output.
CpuSchedule WithCacheBlocks(const MatmulProblem& p, const Config& given, CpuSchedule s) {
  const MatmulParams& w = p.params;
  s = Overlay(given, s);
  const PanelShape panel = MainPanel(p, s);
  // A tile with few sums needs several steps a turn, to keep several sets of them in flight.
  const int64_t steps = std::clamp<int64_t>(8 / (std::min(s.m.tile, w.m) * panel.vectors()), 1, 4);
  s.k.tile = std::min(std::max(UsualUnroll(p), steps * panel.group), RoundUp(w.k, panel.group));
  s = Overlay(given, s);

  const int64_t row_tiles = CeilDiv(w.m, s.m.tile * s.parts.rows);
  const bool is_reused = row_tiles > 1 || (s.pack && !p.params.packs_ahead);
  const int64_t room = p.target.l2_bytes * 3 / 8 / WeightBytes(p);
  // The dot-product form loads as much data as weight, and so needs its rows in L1.
  const int64_t deepest = !s.pack && w.layout == Layout::kNK
                              ? p.target.l1_bytes / 2 / SizeOf(MicroKernelFor(p).data) / s.m.tile
                              : room / panel.width();
  const int64_t turns = CeilDiv(w.k, s.k.tile);
  s.k.block = is_reused ? EvenBlock(turns, deepest / s.k.tile) : turns;
  s = Overlay(given, s);

  const int64_t depth = std::min(s.k.block * s.k.tile, w.k);
  const int64_t panels = CeilDiv(w.n, s.n.tile);
  s.n.block = is_reused ? EvenBlock(panels, room / panel.width() / depth) : panels;
  s.m.block = FitsInL1(p) ? CeilDiv(w.m, s.m.tile) : 1;
  if (s.pipeline != Pipeline::kNo || s.unit != Unit::kVectors) return Overlay(given, s);

  const auto outgrows_l2 = [&](int64_t bytes) { return bytes > p.target.l2_bytes / 2; };
  if (outgrows_l2(w.m * w.k / s.parts.rows * DataBytes(p)) && s.n.block >= 2 &&
      !p.rows->is_gathered())
    s.prefetch = {.data = true};
  // With many row tiles, the wait for a block of weights is a small part of its use.
  if (outgrows_l2(w.n * w.k / s.parts.columns * WeightBytes(p)) && row_tiles >= 4 &&
      row_tiles <= 64)
    s.prefetch = {.weight = true};
  return Overlay(given, s);
}

}  // namespace

std::vector<Value> FitRows(const MatmulProblem& p) {
  SizeSet tiles;
  for (const TileForm& form : TileForms(p)) tiles.merge(RowTiles(p, form));
  return WithBlocks(p, p.params.m, tiles, {1, 4, 16});
}

std::vector<Value> FitColumns(const MatmulProblem& p) {
  SizeSet tiles;
  for (const TileForm& form : TileForms(p)) tiles.merge(ColumnTiles(p, form));
  return WithBlocks(p, p.params.n, tiles, {1, 2, 4, 8});
}

std::vector<Value> FitDepths(const MatmulProblem& p) {
  const int64_t k = p.params.k;
  const int64_t usual = UsualUnroll(p);
  SizeSet unrolls = {std::min(k, usual / 2), usual, 2 * usual};
  if (!p.params.packs_ahead && p.params.layout == Layout::kNK)
    unrolls.insert(MicroKernelFor(p).values());
  if (k <= 8 * usual) unrolls.insert(k);
  std::set<Factors> depths;
  for (const int64_t unroll : unrolls) {
    for (const int64_t cuts : {1, 2, 3, 4, 6, 8, 12, 16}) {
      if (cuts > 1 && (FitsInL1(p) || k / cuts < kShallowestBlock)) break;
      depths.insert({CeilDiv(CeilDiv(k, unroll), cuts), unroll});
    }
  }
  return {depths.begin(), depths.end()};
}

std::vector<Value> FitParts(const MatmulProblem& p) {
  const MatmulParams& w = p.params;
  std::set<Factors> parts = {{1, 1, 1}};
  for (const int64_t items : ItemCounts(p.target)) {
    for (int64_t batch = 1; batch <= items; ++batch) {
      for (int64_t rows = 1; batch * rows <= items; ++rows) {
        if (items % (batch * rows) != 0) continue;
        parts.insert(
            {std::min(batch, w.batch), std::min(rows, w.m), std::min(items / (batch * rows), w.n)});
      }
    }
  }
  return {parts.begin(), parts.end()};
}

std::vector<Unit> UnitsFor(const MatmulProblem& p) {
  std::vector<Unit> units = {Unit::kVectors};
  for (const Unit unit : {Unit::kSme, Unit::kSme2}) {
    if (StreamingKernelFor(p, unit) != nullptr) units.push_back(unit);
  }
  return units;
}

std::vector<Config> PromisingCpuConfigs(const MatmulProblem& p, const Config& given, size_t count,
                                        const IsAllowed& is_allowed) {
  const std::vector<Value> all_parts = p.target.threads > 1 && Find(given, "parts") == nullptr
                                           ? FitParts(p)
                                           : std::vector<Value>{Factors{1}};
  std::vector<CpuSchedule> schedules;
  std::vector<double> cycles;
  for (const TileForm& form : TileForms(p)) {
    for (const int64_t rows : RowTiles(p, form)) {
      for (const int64_t columns : ColumnTiles(p, form)) {
        for (const Value& parts : all_parts) {
          CpuSchedule s{.m{.tile = rows},
                        .n{.tile = columns},
                        .pack = form.pack,
                        .group = form.group,
                        .pipeline = form.pipeline,
                        .pack_data = form.pack_data,
                        .unit = form.unit};
          s = WithCacheBlocks(p, given, Overlay({{"parts", parts}}, s));
          schedules.push_back(s);
          cycles.push_back(EstimateCycles(p, s));
        }
      }
    }
  }
  return MostPromising(
      cycles, [&](size_t i) { return ToConfig(p, schedules[i]); }, count, is_allowed);
}

}  // namespace tiletune
