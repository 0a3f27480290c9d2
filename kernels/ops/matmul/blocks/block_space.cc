#include "kernels/ops/matmul/blocks/block_space.h"

#include <algorithm>
#include <set>

#include "common/error.h"
#include "kernels/gen/knob_table.h"
#include "kernels/ops/matmul/cpu_choices.h"
#include "kernels/ops/matmul/cpu_space.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxPanelVectors = 8;
constexpr int64_t kShallowestStrip = 256;

constexpr auto kNibbles = std::to_array<std::string_view>({"depth", "columns"});
constexpr auto kScaled = std::to_array<std::string_view>({"sums", "weights"});
constexpr auto kPrefetches = std::to_array<std::string_view>({"none", "near", "strip"});

bool QuantisesData(const MatmulProblem& p) { return p.params.dtype.quantises_data; }

std::set<int64_t> BlockRowTiles(const MatmulProblem& p) {
  std::set<int64_t> sizes;
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16})
    sizes.insert(Axis::Balanced(p.params.m, rows).size);
  return sizes;
}

std::vector<Value> BlockRows(const MatmulProblem& p) {
  std::vector<Value> values;
  for (const int64_t tile : BlockRowTiles(p)) {
    const int64_t all = CeilDiv(p.params.m, tile);
    for (int64_t block = 8; block < all; block *= 2) values.emplace_back(Factors{block, tile});
    values.emplace_back(Factors{all, tile});
  }
  return values;
}

std::vector<Value> BlockColumns(const MatmulProblem& p) {
  if (p.params.panel) return {Factors{p.params.panel->columns}};
  const int64_t lanes = MicroKernelFor(p).lanes;
  std::vector<Value> values;
  for (int64_t v = 1; v <= std::min(kMaxPanelVectors, CeilDiv(p.params.n, lanes)); ++v)
    values.emplace_back(Factors{v * lanes});
  return values;
}

std::vector<Value> BlockDepths(const MatmulProblem& p) {
  std::set<Factors> depths = {{BlockCount(p.params)}};
  for (int64_t cuts = 2; p.params.m > 1 && p.params.k / cuts >= kShallowestStrip; cuts *= 2)
    depths.insert({CeilDiv(BlockCount(p.params), cuts)});
  return {depths.begin(), depths.end()};
}

// Add rows at the end: the log spells configs in this order, and a search takes the first two knobs
// for the register tile.
const KnobTable<MatmulProblem, BlockSchedule>& BlockTable() {
  using S = BlockSchedule;
  static const KnobTable<MatmulProblem, S> kTable = {
      {.name = "tile_m",
       .meanings = {"row tiles in a cache block", "most rows in a register tile"},
       .field = [](S& s) { return KnobField(s.m.block, s.m.tile); },
       .values = BlockRows,
       .extent = [](const MatmulProblem& p) { return p.params.m; }},
      {.name = "tile_n",
       .meanings = {"columns in a register tile"},
       .field = [](S& s) { return KnobField(s.columns); },
       .values = BlockColumns},
      {.name = "tile_k",
       .meanings = {"the weight's blocks in a cache block"},
       .field = [](S& s) { return KnobField(s.blocks); },
       .values = BlockDepths},
      {.name = "nibbles",
       .meanings = {"what the two halves of a byte differ in"},
       .field = [](S& s) { return KnobField(s.pairs_columns, kNibbles); },
       .values = [](const MatmulProblem&) { return EachOf(kNibbles); },
       .applies = CanPairColumns},
      {.name = "scale",
       .meanings = {"what a block's scale multiplies"},
       .field = [](S& s) { return KnobField(s.scales_weights, kScaled); },
       .values = [](const MatmulProblem&) { return EachOf(kScaled); },
       .applies = [](const MatmulProblem& p) { return !QuantisesData(p); }},
      {.name = "expand",
       .meanings = {"whether a strip of weights is unpacked once for a block of rows"},
       .field = [](S& s) { return KnobField(s.expands); },
       .values = [](const MatmulProblem&) { return EachOf(kNoOrYes); },
       .applies =
           [](const MatmulProblem& p) {
             return !QuantisesData(p) || p.params.dtype.weight.bits == 4;
           }},
      {.name = "prefetch",
       .meanings = {"which weights are fetched ahead"},
       .field = [](S& s) { return KnobField(s.prefetch, kPrefetches); },
       .values = [](const MatmulProblem&) { return EachOf(kPrefetches); }},
      PartsKnob<S>(),
  };
  return kTable;
}

std::vector<Constraint> BlockConstraints(const MatmulProblem& p) {
  const int64_t registers = p.target.isa.registers;
  const auto on_tiling = [p](auto holds) {
    return [p, holds](const Config& config) { return holds(MakeTiling(p, BlockOverlay(config))); };
  };
  std::vector<Constraint> constraints = {
      {"registers",
       fmt::format("a register tile may have {} vectors of sums, twice what {} holds",
                   2 * registers, p.target.isa.name),
       on_tiling([registers](const BlockTiling& t) {
         return t.rows.size * (t.layout.width / t.micro_kernel.lanes) <= 2 * registers;
       })},
      PartsConstraint(p, [](const Config& config) { return BlockOverlay(config).parts; }),
      {"no_spills",
       fmt::format("a tile and its operands should fit in {} registers", registers),
       on_tiling([p, registers](const BlockTiling& t) {
         return (p.params.panel && t.rows.size == 1) || RegistersNeeded(t) <= registers;
       }),
       {"tile_m", "tile_n"}},
      {"whole_panels",
       "with nibbles=columns, a tile should be an even number of vectors wide",
       [p](const Config& config) {
         const BlockSchedule s = BlockOverlay(config);
         return p.params.panel || MakeTiling(p, s).layout.width == s.columns;
       },
       {"tile_n", "nibbles"}},
      {"needless_expand",
       "one tile of rows reads each weight once, and need not expand it",
       on_tiling([](const BlockTiling& t) { return !t.expands || t.row_block > 1; }),
       {"expand"}},
  };
  if (const std::optional<PanelLayout> panel = p.params.panel) {
    const bool pairs = panel->group == 2;
    if (panel->group == 4 || (pairs && !CanPairColumns(p)))
      throw InputError("with this dtype, {} has no panel with a group; leave out the x{}",
                       p.target.isa.name, panel->group);
    const PanelLayout wanted =
        PanelLayoutOf(p, BlockSchedule{.columns = panel->columns, .pairs_columns = pairs});
    constraints.push_back({"panel",
                           fmt::format("the packed weight's panel needs tile_n={}{}",
                                       wanted.columns, pairs ? ",nibbles=columns" : ""),
                           [p, wanted](const Config& config) {
                             return PanelLayoutOf(p, BlockOverlay(config)) == wanted;
                           }});
  }
  return constraints;
}

// A block of rows stays in L2 while the weights stream past. An expanded strip stays there too.
BlockSchedule WithBlocksThatFit(const MatmulProblem& p, BlockSchedule s) {
  const MatmulParams& w = p.params;
  const int64_t value_bytes = QuantisesData(p) ? 1 : sizeof(float);
  const int64_t strip_bytes = s.columns * w.dtype.weight.block * value_bytes;
  s.blocks =
      s.expands ? EvenBlock(BlockCount(w), p.target.l2_bytes / 8 / strip_bytes) : BlockCount(w);
  s.m.block =
      EvenBlock(CeilDiv(w.m, s.m.tile * s.parts.rows),
                std::max<int64_t>(p.target.l2_bytes * 3 / 8 / (s.m.tile * w.k * value_bytes), 8));
  // A model may well read its weights from memory, and where they are warm this costs little.
  s.prefetch = w.m == 1 ? BlockPrefetch::kNear : BlockPrefetch::kStrip;
  return s;
}

std::vector<Config> PromisingBlockConfigs(const MatmulProblem& p, const Config& given, size_t count,
                                          const IsAllowed& is_allowed) {
  // Every value of the knobs that the caches do not decide.
  std::vector<BlockSchedule> schedules;
  for (const int64_t rows : BlockRowTiles(p)) schedules.push_back({.m{.tile = rows}});
  for (const Knob& knob : BlockTable().KnobsFor(p)) {
    if (knob.name == "tile_m" || knob.name == "tile_k" || knob.name == "prefetch" ||
        Find(given, knob.name) != nullptr)
      continue;
    for (const BlockSchedule& s : std::exchange(schedules, {})) {
      for (const Value& value : knob.values)
        schedules.push_back(BlockOverlay({{knob.name, value}}, s));
    }
  }
  std::vector<double> cycles;
  for (BlockSchedule& s : schedules) {
    s = BlockOverlay(given, WithBlocksThatFit(p, BlockOverlay(given, s)));
    cycles.push_back(EstimateCycles(p, s));
  }
  return MostPromising(
      cycles, [&](size_t i) { return BlockTable().ToConfig(p, schedules[i]); }, count, is_allowed);
}

CostEstimate EstimateBlockConfig(const MatmulProblem& p, const Config& config) {
  const BlockSchedule s = BlockOverlay(config);
  const BlockTiling t = MakeTiling(p, s);
  const BlockSchedule clamped{
      {t.row_block, t.rows.size}, t.layout.width, t.blocks,   s.pairs_columns,
      t.scales_weights,           t.expands,      t.prefetch, t.parts};
  return {EstimateCycles(p, s), Spell(BlockTable().ToConfig(p, clamped))};
}

}  // namespace

BlockSchedule BlockOverlay(const Config& config, const BlockSchedule& base) {
  return BlockTable().Overlay(config, base);
}

SpaceDefinition DefineBlockSpace(const MatmulProblem& problem) {
  return {BlockTable().KnobsFor(problem), BlockConstraints(problem),
          std::bind_front(PromisingBlockConfigs, problem),
          std::bind_front(EstimateBlockConfig, problem)};
}

}  // namespace tiletune
