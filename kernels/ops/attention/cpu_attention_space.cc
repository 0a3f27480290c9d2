// The knobs of attention on a CPU, and what each choice of them would cost.

#include <algorithm>
#include <numeric>

#include "kernels/gen/knob_table.h"
#include "kernels/gen/work_items.h"
#include "kernels/ops/attention/cpu_attention.h"
#include "kernels/ops/matmul/register_tile.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxQueryVectors = 5;
constexpr int64_t kMaxBlockScores = 1 << 20;
// Of a vector of scores, from its formula to its weight.
constexpr double kSoftmaxCycles = 8;

// The most rows that a tile of so many vectors has registers for.
int64_t MostRows(const MicroKernel& m, int64_t vectors) {
  const PanelShape shape{vectors * m.lanes, m.depth, m.values()};
  int64_t rows = 1;
  while (rows < 12 && RegistersNeeded(m, rows + 1, shape) < m.registers) ++rows;
  return rows;
}

std::vector<Value> QueryTiles(const AttentionProblem& p) {
  const int lanes = MicroKernelFor(p).lanes;
  std::vector<Value> values;
  for (int64_t v = 1; v <= kMaxQueryVectors; ++v) values.emplace_back(Factors{v * lanes});
  return values;
}

std::vector<Value> KeyTiles(const AttentionProblem& p) {
  std::set<Value> values;
  for (int64_t vectors = 1; vectors <= kMaxQueryVectors; ++vectors) {
    const int64_t keys = MostRows(MicroKernelFor(p), vectors);
    for (const int64_t block : {48, 96, 144, 288})
      values.insert(Factors{CeilDiv(block, keys), keys});
  }
  return {values.begin(), values.end()};
}

std::vector<Value> OutputTiles(const AttentionProblem& p) {
  const MicroKernel m = MicroKernelFor(p);
  std::set<Value> values;
  for (int64_t v = 1; v <= std::min(kMaxQueryVectors, CeilDiv(p.params.dv, m.lanes)); ++v) {
    for (const int64_t rows : {MostRows(m, v), std::min<int64_t>(MostRows(m, v), 8), int64_t{4}})
      values.insert(Factors{rows, v * m.lanes});
  }
  return {values.begin(), values.end()};
}

std::vector<Value> HeadsOrQueries(const AttentionProblem& p) {
  const int64_t heads = std::min(p.params.batch * p.params.kv_heads, kMaxParts / p.target.threads);
  std::set<Value> parts = {Factors{1, 1}, Factors{heads, 1}, Factors{heads, p.target.threads}};
  for (const int64_t items : ItemCounts(p.target)) {
    const int64_t across = std::gcd(items, heads);
    parts.insert(Factors{across, items / across});
  }
  return {parts.begin(), parts.end()};
}

// Add rows at the end: the log spells configs in this order.
const KnobTable<AttentionProblem, AttentionSchedule>& AttentionTable() {
  using S = AttentionSchedule;
  static const KnobTable<AttentionProblem, S> kTable = {
      {.name = "tile_q",
       .meanings = {"queries in a register tile of scores"},
       .field = [](S& s) { return KnobField(s.queries); },
       .values = QueryTiles},
      {.name = "tile_kv",
       .meanings = {"key tiles in a block", "keys in a register tile of scores"},
       .field = [](S& s) { return KnobField(s.block, s.keys); },
       .values = KeyTiles,
       .extent = [](const AttentionProblem& p) { return p.params.kv; }},
      {.name = "tile_out",
       .meanings = {"most rows in a register tile of the output", "its columns"},
       .field = [](S& s) { return KnobField(s.rows, s.columns); },
       .values = OutputTiles},
      {.name = "pack",
       .meanings = {"whether a head's keys and values are copied side by side, or read in place"},
       .field = [](S& s) { return KnobField(s.pack); },
       .values = [](const AttentionProblem&) { return EachOf(kNoOrYes); },
       .applies = CanReadInPlace},
      {.name = "parts",
       .meanings = {"work items across the heads of keys", "across the queries"},
       .field = [](S& s) { return KnobField(s.head_parts, s.query_parts); },
       .values = HeadsOrQueries,
       .applies = [](const AttentionProblem& p) { return p.target.threads > 1; }},
  };
  return kTable;
}

AttentionSchedule AttentionScheduleOf(const Config& config) {
  return AttentionTable().Overlay(config, {});
}

double QueryTileCycles(const AttentionProblem& p, const AttentionSchedule& s, int64_t queries) {
  const AttentionParams& w = p.params;
  const MicroKernel m = MicroKernelFor(p);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const auto tiles = [&](const Axis& axis, const std::function<double(int64_t)>& cycles) {
    return real(axis.count) * cycles(axis.size) +
           (axis.edge_count > 0 ? real(axis.edge_count) * cycles(axis.edge_size) : 0);
  };
  const auto tile = [&](int64_t rows, int64_t columns, int64_t depth) {
    return TileCycles(m, rows, {columns, m.depth, m.values()}, depth);
  };
  const int64_t block = std::min(s.block * s.keys, w.kv);
  const double scoring = tiles(Axis::WithRemainder(w.kv, s.keys),
                               [&](int64_t keys) { return tile(keys, queries, w.d); });
  const double blending = tiles(Axis::WithRemainder(w.kv, block), [&](int64_t keys) {
    return tiles(Axis::Balanced(queries, s.rows), [&](int64_t rows) {
      return tiles(Axis::WithRemainder(w.dv, s.columns),
                   [&](int64_t columns) { return tile(rows, columns, keys) + 20; });
    });
  });
  const double softmax = kSoftmaxCycles * real(CeilDiv(queries, m.lanes) * w.kv);
  // A block's weights and values should stay in the first-level cache, and a head's in the second.
  const bool is_spread = w.is_by_token && w.kv_heads > 1 && !s.pack;
  const bool spills_block = block * (s.queries + w.dv) * int64_t{sizeof(float)} > p.target.l1_bytes;
  const double streaming = real(w.kv * (w.d + w.dv)) / m.lanes / 4;
  return (scoring + blending) * (spills_block ? 1.03 : 1) * (is_spread ? 1.05 : 1) + softmax +
         streaming + real(queries * (w.d + w.dv)) / m.lanes * 3;
}

double AttentionCycles(const AttentionProblem& p, const AttentionSchedule& s) {
  const AttentionParams& w = p.params;
  const int lanes = MicroKernelFor(p).lanes;
  const int64_t lone = LoneQueries(w.q, lanes).fixed();
  const int64_t tiled = w.q - lone;
  const auto vectors = static_cast<double>(w.kv * CeilDiv(w.d + w.dv, lanes));
  // Of one head of queries. Each kind of unit is shared out by itself.
  const auto mine = [&](int64_t units) {
    return static_cast<double>(CeilDiv(units * w.sharers(), s.query_parts));
  };
  double cycles = mine(tiled / s.queries) * QueryTileCycles(p, s, s.queries);
  if (tiled % s.queries != 0) cycles += mine(1) * QueryTileCycles(p, s, tiled % s.queries);
  if (w.is_causal) {
    const double hidden =
        static_cast<double>(std::max<int64_t>(std::min(w.q, w.kv) - s.queries, 0)) / 2;
    cycles *= 1 - hidden / static_cast<double>(w.kv);
  }
  cycles += mine(lone) * vectors + (s.pack && tiled > 0 ? 1.5 * vectors : 0);
  return CyclesOnThreads(cycles * static_cast<double>(CeilDiv(w.batch * w.kv_heads, s.head_parts)),
                         s.head_parts * s.query_parts, p.target);
}

std::vector<Constraint> AttentionConstraints(const AttentionProblem& p) {
  const MicroKernel m = MicroKernelFor(p);
  const auto each_tile = [m](const std::function<bool(int64_t, const PanelShape&)>& holds) {
    return [=](const Config& config) {
      const AttentionSchedule s = AttentionScheduleOf(config);
      return holds(s.keys, {s.queries, m.depth, m.values()}) &&
             holds(s.rows, {s.columns, m.depth, m.values()});
    };
  };
  return {{"registers",
           fmt::format("a register tile may have {} vectors of sums, twice what {} holds",
                       2 * m.registers, p.target.isa.name),
           each_tile([m](int64_t rows, const PanelShape& shape) {
             return rows * shape.vectors() <= 2 * int64_t{m.registers};
           })},
          {"block", fmt::format("a block may have {} scores", kMaxBlockScores),
           [](const Config& config) {
             const AttentionSchedule s = AttentionScheduleOf(config);
             return s.block * s.keys * s.queries <= kMaxBlockScores;
           }},
          AtMostMaxParts([](const Config& config) {
            const AttentionSchedule s = AttentionScheduleOf(config);
            return s.head_parts * s.query_parts;
          }),
          {"no_spills",
           fmt::format("a tile and its operands should fit in {} registers", m.registers),
           each_tile([m](int64_t rows, const PanelShape& shape) {
             return RegistersNeeded(m, rows, shape) <= m.registers;
           }),
           {"tile_q", "tile_kv", "tile_out"}}};
}

}  // namespace

Generator AttentionOnCpu(const AttentionProblem& p) {
  const auto estimate = [p](const Config& config) {
    const AttentionSchedule s = AttentionScheduleOf(config);
    const AttentionSchedule clamped = Clamped(p, s);
    // Of those that are alike here, the one that would be best with more queries comes first.
    const double with_more = QueryTileCycles(p, s, s.queries) / static_cast<double>(s.queries);
    return CostEstimate{AttentionCycles(p, clamped) + with_more / 1000,
                        Spell(AttentionTable().ToConfig(p, clamped))};
  };
  Generator generator =
      OpenGenerator(SmallSpace(AttentionTable().KnobsFor(p), AttentionConstraints(p), estimate),
                    [p](const Config& config, const Sizes& sizes) {
                      return GenerateCpuAttention(p.Opened(sizes), AttentionScheduleOf(config));
                    });
  generator.generate_with_prologue = [p](const Config& config, const Sizes& sizes,
                                         const Map& prologue) {
    return GenerateCpuAttention(p.Opened(sizes, prologue), AttentionScheduleOf(config));
  };
  return generator;
}

}  // namespace tiletune
