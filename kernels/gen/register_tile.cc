#include "kernels/gen/register_tile.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "kernels/gen/outer_product.h"

namespace tiletune {
namespace {

using ir::Builder;
using ir::Expr;

// Two multipliers with a latency of four are idle unless this many sums are in flight.
constexpr int kSumsInFlight = 8;

// The depth values that one load of data brings.
int DataSpan(const Isa& isa, int group) { return isa.multiplies_by_lane ? isa.lanes : group; }

// Adds `values` depth values from `k` on, dealing the steps out among the chains.
void AddSteps(Builder& b, const Isa& isa, const DataRows& data, const Panel& panel, const Expr& k,
              int values, const std::vector<Accumulators>& chains) {
  const int group = panel.shape.group;
  const int span = DataSpan(isa, group);
  std::vector<Lazy> loaded;
  for (int at = 0; at < values; at += group) {
    if (at % span == 0) {
      loaded.clear();
      for (int row = 0; row < data.count; ++row) {
        const ir::Address from = data.first + k + (row * data.k_extent + at);
        loaded.emplace_back(fmt::format("a{}", row),
                            LoadVector(from, span, std::min(span, values - at)));
      }
    }
    std::vector<Lazy> weights;
    for (int v = 0; v < panel.shape.vectors(); ++v) {
      weights.emplace_back(fmt::format("w{}", v),
                           panel.Vector(v, k + at, std::min(group, values - at)));
    }
    const auto repeat_group = [&](size_t row) {
      return ir::Shuffle({loaded[row].Get(b)}, isa.lanes,
                         [&](int lane) { return at % span + lane % group; });
    };
    // The longer side is the outer loop, so that only the shorter side's operands stay in
    // registers.
    const bool rows_outermost = !isa.multiplies_by_lane && data.count >= panel.shape.vectors();
    AddOuterProduct(b, chains[at / group % chains.size()], rows_outermost, repeat_group, weights);
  }
}

// Adds neighbouring lanes until each column has one.
std::vector<Expr> SumGroups(Builder& b, std::vector<Expr> vectors, int group) {
  for (; group > 1; group /= 2) {
    std::vector<Expr> halved;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      const std::vector<Expr> pair = {vectors[i], vectors[std::min(i + 1, vectors.size() - 1)]};
      const int lanes = pair[0].type().lanes;
      halved.push_back(b.Let(fmt::format("pairs{}_{}", group, i / 2),
                             Shuffle(pair, lanes, [](int lane) { return 2 * lane; }) +
                                 Shuffle(pair, lanes, [](int lane) { return 2 * lane + 1; })));
    }
    vectors = std::move(halved);
  }
  return vectors;
}

}  // namespace

TileSums MultiplyTile(Builder& b, const Isa& isa, const DataRows& data, const Panel& panel,
                      const Range& depth, int unroll, std::span<const Lookahead> lookaheads) {
  const PanelShape& shape = panel.shape;
  const int64_t steps = CeilDiv(std::min<int64_t>(unroll, data.k_extent), shape.group);
  const int64_t chain_count = std::min(steps, CeilDiv(kSumsInFlight, data.count * shape.vectors()));
  std::vector<Accumulators> chains;
  for (int chain = 0; chain < chain_count; ++chain) {
    chains.push_back(DeclareAccumulators(b, data.count, shape.vectors(), shape.lanes, chain));
  }

  ForDepth(b, depth, data.k_extent, unroll, [&](const Expr& k, int values) {
    for (const Lookahead& lookahead : lookaheads) lookahead.Advance(b, k, values);
    AddSteps(b, isa, data, panel, k, values, chains);
  });

  TileSums sums;
  for (int row = 0; row < data.count; ++row) {
    std::vector<Expr> vectors;
    for (int v = 0; v < shape.vectors(); ++v) {
      Expr total = chains[0][row][v].Get();
      for (size_t chain = 1; chain < chains.size(); ++chain) {
        total = total + chains[chain][row][v].Get();
      }
      vectors.push_back(b.Let(fmt::format("total{}_{}", row, v), total));
    }
    sums.push_back(SumGroups(b, vectors, shape.group));
  }
  return sums;
}

int64_t RegistersNeeded(const Isa& isa, int64_t rows, const PanelShape& shape) {
  const int64_t held = isa.multiplies_by_lane ? rows : std::min(rows, shape.vectors());
  const int64_t products = isa.has_fma || isa.multiplies_by_lane ? 0 : 1;
  return rows * shape.vectors() + held + 1 + products;
}

double TileCycles(const Isa& isa, int64_t rows, const PanelShape& shape, int64_t depth) {
  const auto height = static_cast<double>(rows);
  const auto vectors = static_cast<double>(shape.vectors());
  const auto spills =
      static_cast<double>(std::max<int64_t>(0, RegistersNeeded(isa, rows, shape) - isa.registers));
  const double loads = vectors + height * shape.group / DataSpan(isa, shape.group);
  const double from_l2 = vectors * isa.lanes * sizeof(float) / 32;
  // Loads cost a little even in the shadow of the multiplies, which favours square tiles.
  const double step = std::max({height * vectors / 2, loads / 2, from_l2}) + (loads + vectors) / 8;

  double stores = vectors;
  double folds = 0;
  for (int group = shape.group; group > 1; group /= 2) folds += stores = std::ceil(stores / 2);
  // A short burst of stores hides behind the next tile, and a long one holds it up.
  const double finish = height * (1.5 * folds + stores) + std::max(0.0, height * stores - 16) + 4;
  return static_cast<double>(CeilDiv(depth, shape.group)) * step * (1 + spills) + finish;
}

}  // namespace tiletune
