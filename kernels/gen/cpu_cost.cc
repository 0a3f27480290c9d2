#include "kernels/gen/cpu_cost.h"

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

double ColumnCycles(const Problem& problem, const Axis& rows, const PanelShape& shape) {
  const auto tiles = [&](int64_t count, int64_t size) {
    return static_cast<double>(count) * (RowsAlias(problem, size) ? 1.5 : 1) *
           TileCycles(problem.target.isa, size, shape, problem.workload.k);
  };
  return tiles(rows.count, rows.size) + tiles(rows.edge_count, rows.edge_size);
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

  double multiply = static_cast<double>(t.columns.count) * ColumnCycles(problem, t.rows, t.panel);
  if (t.columns.edge_count > 0) multiply += ColumnCycles(problem, t.rows, t.edge_panel);
  double matrix = multiply * row_share * column_share;

  const double weights = static_cast<double>(w.n * w.k) * column_share;
  if (w.operation == Operation::kDense && schedule.pack) {
    const double cycles_per_vector = w.layout == Layout::kNK ? 6 : 3;
    matrix += weights / problem.target.isa.lanes * cycles_per_vector;
  }
  // Each thread fetches its own operands, mostly in the shadow of the multiplies.
  const double floats = weights + static_cast<double>(w.m * w.k) * row_share;
  matrix += floats * sizeof(float) / kSharedCacheBytesPerCycle / 4;

  const int64_t items = t.parts.batch * t.parts.rows * t.parts.columns;
  const int64_t matrices = CeilDiv(w.batch, t.parts.batch) * CeilDiv(items, problem.target.threads);
  return matrix * static_cast<double>(matrices) + (items > 1 ? kWakeThreadsCycles : 0);
}

}  // namespace tiletune
