#include "kernels/gen/cpu_cost.h"

#include <cmath>
#include <numeric>

#include "kernels/gen/register_tile.h"

namespace tiletune {
namespace {

constexpr double kWakeThreadsCycles = 1500;
constexpr double kSharedCacheBytesPerCycle = 16;

// Rows whose stride is a multiple of 4 KiBcrowd into the same sets of
// the first-level cache, and evict each other once they leave the weights no room.
bool RowsAlias(const Problem& problem, int64_t rows) {
  constexpr int64_t kWayBytes = 4096;
  const int64_t sets = kWayBytes / std::gcd(kWayBytes, problem.workload.k * int64_t{sizeof(float)});
  return CeilDiv(rows, sets) > problem.target.l1_bytes / kWayBytes * 3 / 4;
}

double ColumnCycles(const Problem& problem, const Tiling& t, const PanelShape& shape,
                    bool is_packed) {
  const double blocks =
      static_cast<double>(problem.workload.k) / static_cast<double>(t.depth_block);
  // The dot-product form reads rows of the weight beside those of the data, and all in whole
  // vectors.
  const bool is_dot = !is_packed && problem.workload.layout == Layout::kNK;
  const auto tiles = [&](int64_t count, int64_t rows) {
    const bool aliases = RowsAlias(problem, rows + (is_dot ? shape.columns : 0));
    return static_cast<double>(count) * (aliases ? 1.5 : 1) * (is_dot ? 1.25 : 1) *
           TileCycles(problem.target.isa, rows, shape, t.depth_block);
  };
  return blocks * (tiles(t.rows.count, t.rows.size) + tiles(t.rows.edge_count, t.rows.edge_size));
}

// The share of an axis that falls to the busiest part.
double Share(int64_t tiles, int64_t parts) {
  return static_cast<double>(CeilDiv(tiles, parts)) / static_cast<double>(tiles);
}

}  // namespace

double EstimateCycles(const Problem& problem, const CpuSchedule& schedule) {
  const Workload& w = problem.workload;
  const Tiling t = MakeTiling(problem, schedule);
  const double row_share = Share(t.rows.tiles(), t.parts.rows);
  const double column_share = Share(t.columns.tiles(), t.parts.columns);

  double multiply =
      static_cast<double>(t.columns.count) * ColumnCycles(problem, t, t.panel, schedule.pack);
  if (t.columns.edge_count > 0) multiply += ColumnCycles(problem, t, t.edge_panel, schedule.pack);
  double matrix = multiply * row_share * column_share;

  const double weights = static_cast<double>(w.n * w.k) * column_share;
  if (w.operation == Operation::kDense && schedule.pack) {
    const int shuffled = w.layout == Layout::kNK ? t.panel.columns_per_vector() : t.panel.group;
    const double cycles_per_vector = 3 + std::log2(shuffled) / 2;
    matrix += weights / problem.target.isa.lanes * cycles_per_vector;
  }
  // Each thread fetches its own operands, mostly in the shadow of the multiplies. Data that does
  // not stay in L2 is fetched again for each block of columns.
  const double data = static_cast<double>(w.m * w.k) * row_share;
  const bool data_stays = data * sizeof(float) < static_cast<double>(problem.target.l2_bytes) / 2;
  const int64_t sweeps =
      data_stays ? 1 : CeilDiv(t.columns.tiles(), t.parts.columns * t.column_block);
  const double floats = weights + data * static_cast<double>(sweeps);
  matrix += floats * sizeof(float) / kSharedCacheBytesPerCycle / 4;

  const int64_t items = t.parts.batch * t.parts.rows * t.parts.columns;
  const int64_t matrices = CeilDiv(w.batch, t.parts.batch) * CeilDiv(items, problem.target.threads);
  return matrix * static_cast<double>(matrices) + (items > 1 ? kWakeThreadsCycles : 0);
}

}  // namespace tiletune
