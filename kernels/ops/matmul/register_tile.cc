#include "kernels/ops/matmul/register_tile.h"

#include <algorithm>
#include <cmath>

#include "kernels/gen/outer_product.h"
#include "kernels/gen/shuffles.h"

namespace tiletune {
namespace {

// Two multipliers with a latency of four are idle unless this many sums are in flight.
constexpr int kSumsInFlight = 8;

// The depth values that one load of data brings.
int DataSpan(const MicroKernel& m, int group) { return m.by_lane() ? m.values() : group; }

// The rows of accumulators.
int64_t Lines(const MicroKernel& m, int64_t rows, const PanelShape& shape) {
  return PairsRows(m, rows, shape) ? CeilDiv(rows, 2) : rows;
}

// The values that one lane takes are moved about as one word.
Expr LoadData(const MicroKernel& m, std::span<const Address> rows, int row, const Expr& k, int span,
              int live) {
  const Expr values =
      rows.empty() ? ir::Splat(1, {m.data, span}) : LoadVector(rows[row] + k, span, live);
  return m.depth == 1 ? values : Bitcast(values, ir::Scalar::kI32);
}

// Adds `values` depth values from `k` on, dealing the steps out among the chains.
void AddSteps(Builder& b, const MicroKernel& m, const DataRows& data,
              std::span<const Address> starts, const Panel& panel, const Expr& k, int values,
              const std::vector<Accumulators>& chains) {
  const int group = panel.shape.group;
  const int span = DataSpan(m, group);
  const bool pairs_rows = PairsRows(m, data.count, panel.shape);
  std::vector<Lazy> loaded;
  for (int at = 0; at < values; at += group) {
    if (at % span == 0) {
      loaded.clear();
      for (int row = 0; row < data.count; ++row) {
        loaded.emplace_back(fmt::format("a{}", row),
                            LoadData(m, starts, row, k + at, span, std::min(span, values - at)));
      }
    }
    std::vector<Lazy> weights;
    for (int v = 0; v < panel.shape.vectors(); ++v) {
      const Expr stored =
          Cast(panel.Vector(v, k + at, std::min(group, values - at)), m.stored_weight);
      weights.emplace_back(fmt::format("w{}", v), Cast(stored, m.weight));
    }
    const auto repeat_group = [&](size_t line) {
      std::vector<Expr> rows = {loaded[pairs_rows ? 2 * line : line].Get(b)};
      // An odd last row is paired with itself.
      if (pairs_rows) rows.push_back(loaded[std::min(2 * line + 1, loaded.size() - 1)].Get(b));
      const auto source_of = [&](int lane) {
        const int row_start = pairs_rows ? lane / 2 * m.lanes : 0;
        return row_start + at % span / m.depth + lane % (group / m.depth);
      };
      return Bitcast(ir::Shuffle(rows, m.lanes, source_of), m.data);
    };
    // The longer side is the outer loop, so that only the shorter side's operands stay in
    // registers.
    const bool rows_outermost = !m.by_lane() && data.count >= panel.shape.vectors();
    AddOuterProduct(b, pairs_rows ? m.multiply_add_row_pair : m.multiply_add,
                    chains[at / group % chains.size()], rows_outermost, repeat_group, weights);
  }
}

// The loop holds each sum in whole registers of its own choice.
void RunInOrder(Builder& b, const MicroKernel& m, const InOrderLoop& loop, const Expr& turns,
                std::span<const Address> addresses, const Accumulators& sums) {
  ir::Assembly code{.text = loop.text, .operands = {{turns}}, .clobbers = loop.clobbers};
  for (const Address& address : addresses) code.operands.push_back({address.index, address.buffer});
  const int lanes = m.lanes / m.registers_per_sum;
  std::vector<ir::Register> parts;
  for (const ir::Register& sum : sums | std::views::join) {
    for (int first = 0; first < m.lanes; first += lanes) {
      const ir::Register& part =
          parts.emplace_back(b.Declare("part", Slice(sum.Get(), first, lanes)));
      code.registers.push_back({part.buffer, part.type, loop.sums[parts.size() - 1]});
    }
  }
  b.Assemble(std::move(code));
  for (size_t i = 0; const ir::Register& sum : sums | std::views::join) {
    b.Set(sum, ir::Gather(m.registers_per_sum, [&](int part) { return parts[i + part].Get(); }));
    i += m.registers_per_sum;
  }
}

// What LLVM has been seen to need, beyond what the instructions do.
int64_t SpareRegisters(const MicroKernel& m, int64_t rows, const PanelShape& shape) {
  // Only the lower registers can give a 16-bit lane.
  if (m.by_lane() && m.depth * SizeOf(m.data) == 2)
    return 2 + 3 * std::max<int64_t>(0, rows - m.registers / 4);
  // With one use for each broadcast, it sums into that register, and the sums wander.
  return m.is_fused() && !m.by_lane() && m.converts_weight() && shape.vectors() == 1 ? 5 : 0;
}

}  // namespace

void ForRuns(Builder& b, const DataRows& data, const Range& depth,
             const std::function<void(const Expr& run, std::span<const Address> starts,
                                      const Range& range, const Size& extent)>& body) {
  const auto starts = [&](const Expr& run) {
    return data.locate ? data.locate(run) : std::vector<Address>();
  };
  if (const std::optional<int64_t> length = data.run_length) {
    b.For("run", depth.begin, depth.end, *length,
          [&](const Expr& run) { body(run, starts(run), {0, *length}, *length); });
  } else {
    body(0, starts(0), depth, data.k_extent);
  }
}

TileSums MultiplyTile(Builder& b, const MicroKernel& m, const DataRows& data, const Panel& panel,
                      const Range& depth, int unroll, std::span<const Prefetcher> prefetchers) {
  const PanelShape& shape = panel.shape;
  const int64_t lines = Lines(m, data.count, shape);
  const int64_t steps = CeilDiv(std::min<int64_t>(unroll, data.k_extent.high()), shape.group);
  const int64_t chain_count =
      std::min(steps, CeilDiv(kSumsInFlight, lines * shape.vectors() * m.registers_per_sum));
  std::vector<Accumulators> chains;
  for (int chain = 0; chain < chain_count; ++chain) {
    chains.push_back(DeclareAccumulators(b, lines, shape.vectors(), {m.sum, m.lanes}, chain));
  }

  ForRuns(b, data, depth,
          [&](const Expr& run, std::span<const Address> starts, const Range& range,
              const Size& extent) {
            ForDepth(b, range, extent, unroll, [&](const Expr& k, int values) {
              for (const Prefetcher& prefetcher : prefetchers)
                prefetcher.Advance(b, run + k, values);
              AddSteps(b, m, data, starts, panel, run + k, values, chains);
            });
          });

  TileSums sums;
  for (int line = 0; line < lines; ++line) {
    std::vector<Expr> vectors;
    for (int v = 0; v < shape.vectors(); ++v) {
      Expr total = chains[0][line][v].Get();
      for (size_t chain = 1; chain < chains.size(); ++chain) {
        total = total + chains[chain][line][v].Get();
      }
      vectors.push_back(b.Let(fmt::format("total{}_{}", line, v), total));
    }
    if (lines == data.count) {
      sums.push_back(SumGroups(b, vectors, shape.group / m.depth));
    } else {
      for (int row = 2 * line; row < std::min(2 * line + 2, data.count); ++row)
        sums.push_back(TakeRowOfPair(vectors, row % 2));
    }
  }
  return sums;
}

const InOrderLoop* PipelineTile(const MicroKernel& m, const Pipelining& how, int64_t rows,
                                const PanelShape& shape, int64_t unroll) {
  if (how.pipeline == Pipeline::kNo || shape.group != m.depth ||
      std::max(rows, shape.vectors()) > m.registers || unroll > INT16_MAX)
    return nullptr;
  const std::optional<InOrderLoop>& loop =
      ScheduleInOrder(m, {how.pipeline, static_cast<int>(rows), static_cast<int>(shape.vectors()),
                          static_cast<int>(unroll) / m.depth, how.packed_step_bytes});
  return loop ? &*loop : nullptr;
}

TileSums MultiplyTileInOrder(Builder& b, const MicroKernel& m, const InOrderLoop& loop,
                             const DataRows& data, const Pipelining& how,
                             const std::optional<Address>& packed, const Panel& panel,
                             const Range& depth, int unroll) {
  const Accumulators sums =
      DeclareAccumulators(b, data.count, panel.shape.vectors(), {m.sum, m.lanes}, 0);
  ForRuns(
      b, data, depth,
      [&](const Expr& run, std::span<const Address> starts, const Range& range,
          const Size& extent) {
        const auto add_turns = [&](const Range& whole) {
          const Expr k = run + whole.begin;
          std::vector<Address> addresses = {panel.origin + k * panel.depth_stride};
          if (packed)
            addresses.push_back(*packed + k / m.depth * (how.packed_step_bytes / SizeOf(m.data)));
          for (size_t row = 0; !packed && row < starts.size(); ++row)
            addresses.push_back(starts[row] + k);
          b.If(whole.begin < whole.end, [&] {
            RunInOrder(b, m, loop, (whole.end - whole.begin) / unroll, addresses, sums);
          });
        };
        ForDepth(b, range, extent, unroll, add_turns, [&](const Expr& k, int values) {
          AddSteps(b, m, data, starts, panel, run + k, values, {sums});
        });
      });
  TileSums totals;
  std::ranges::transform(sums, std::back_inserter(totals), GetEach);
  return totals;
}

std::vector<Expr> TakeRowOfPair(const std::vector<Expr>& vectors, int row) {
  std::vector<Expr> taken;
  for (size_t i = 0; i < vectors.size(); i += 2) {
    taken.push_back(ir::Shuffle({vectors[i], vectors[std::min(i + 1, vectors.size() - 1)]}, 4,
                                [&](int lane) { return lane / 2 * 4 + 2 * row + lane % 2; }));
  }
  return taken;
}

bool PairsRows(const MicroKernel& m, int64_t rows, const PanelShape& shape) {
  return m.can_pair_rows() && rows > 1 && shape.columns_per_vector() == 2;
}

int64_t RegistersNeeded(const MicroKernel& m, int64_t rows, const PanelShape& shape) {
  const int64_t lines = Lines(m, rows, shape);
  const int64_t held = m.by_lane() ? rows : std::min(rows, shape.vectors());
  const int64_t pairs = lines < rows ? lines : 0;
  return lines * shape.vectors() * m.registers_per_sum + held + pairs + 1 + (m.is_fused() ? 0 : 1) +
         SpareRegisters(m, rows, shape);
}

double TileCycles(const MicroKernel& m, int64_t rows, const PanelShape& shape, int64_t depth) {
  const auto height = static_cast<double>(rows);
  const auto lines = static_cast<double>(Lines(m, rows, shape));
  const auto vectors = static_cast<double>(shape.vectors());
  const auto spills =
      static_cast<double>(std::max<int64_t>(0, RegistersNeeded(m, rows, shape) - m.registers));
  const double loads = vectors + height * shape.group / DataSpan(m, shape.group);
  const double from_l2 = vectors * shape.lanes * SizeOf(m.stored_weight) / 32;
  // Widening a weight, or pairing two rows, holds up multiplies and loads alike.
  const double shuffles = (m.converts_weight() ? 1.5 * vectors : 0) + (lines < height ? lines : 0);
  const double multiplies = lines * vectors * m.registers_per_sum;
  // Loads cost a little even in the shadow of the multiplies, which favours square tiles.
  const double step = std::max({(multiplies + shuffles) / 2, (loads + shuffles) / 2, from_l2}) +
                      (loads + vectors) / 8;

  double stores = vectors;
  double folds = 0;
  for (int group = shape.group / m.depth; group > 1; group /= 2)
    folds += stores = std::ceil(stores / 2);
  // A short burst of stores hides behind the next tile, and a long one holds it up.
  const double finish =
      lines * 1.5 * folds + height * stores + std::max(0.0, height * stores - 16) + 4;
  return static_cast<double>(CeilDiv(depth, shape.group)) * step * (1 + spills) + finish;
}

// With no loop of its own, it stops at each load, and an A53 first waits for its multiplies of
// floats. A tile starts and ends with nothing to hide its loads and stores behind.
double InOrderTileCycles(const MicroKernel& m, Pipeline core, const InOrderLoop* loop, int64_t rows,
                         const PanelShape& shape, int64_t unroll, int64_t depth) {
  const int64_t vectors = shape.vectors();
  const int64_t sums = Lines(m, rows, shape) * vectors * m.registers_per_sum;
  const int64_t spills = std::max<int64_t>(0, RegistersNeeded(m, rows, shape) - m.registers);
  const double loads = static_cast<double>(vectors) +
                       static_cast<double>(rows * shape.group) / DataSpan(m, shape.group);
  const int64_t shuffles =
      (m.converts_weight() ? vectors : 0) + (shape.group > m.depth ? Lines(m, rows, shape) : 0);
  const double stall = core == Pipeline::kA53 && IsReal(m.sum) ? 4 : 2.5;
  const double step = static_cast<double>(1 + spills) *
                      (static_cast<double>(std::max<int64_t>(sums, 4) + shuffles) + stall * loads);
  const int64_t turns = loop != nullptr ? depth / unroll : 0;
  const int64_t steps = CeilDiv(depth - turns * unroll, shape.group);
  const int64_t finish = 3 * sums * (shape.group / m.depth) + 2 * (rows + vectors) + 20;
  return (static_cast<double>(steps) * step +
          static_cast<double>((loop != nullptr ? turns * loop->cycles : 0) + finish)) /
         2;
}

}  // namespace tiletune
