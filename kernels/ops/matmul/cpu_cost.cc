#include "kernels/ops/matmul/cpu_cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/gen/streaming_tile.h"
#include "kernels/gen/work_items.h"
#include "kernels/ops/matmul/data_block.h"
#include "kernels/ops/matmul/register_tile.h"

namespace tiletune {
namespace {

constexpr double kSharedCacheBytesPerCycle = 16;

// Rows whose stride is a multiple of 4 KiB crowd into the same sets of the first-level cache, and
// evict each other once they leave the weights no room.
bool RowsAlias(const MatmulProblem& problem, int64_t rows) {
  constexpr int64_t kWayBytes = 4096;
  const int64_t sets = kWayBytes / std::gcd(kWayBytes, problem.params.k * DataBytes(problem));
  return CeilDiv(rows, sets) > problem.target.l1_bytes / kWayBytes * 3 / 4;
}

double OneTileCycles(const MatmulProblem& problem, const Tiling& t, int64_t rows,
                     const PanelShape& shape) {
  if (t.streaming != nullptr) {
    // The threads of a cluster take turns at its one unit. Each then finishes its own sums.
    return problem.target.threads *
               StreamingCycles(*t.streaming, problem.target.sme_vector_bytes / 4, rows,
                               shape.columns, CeilDiv(t.kc, t.streaming->depth)) +
           static_cast<double>(rows * shape.vectors());
  }
  if (problem.target.pipeline == Pipeline::kNo)
    return TileCycles(t.micro_kernel, rows, shape, t.kc);
  return InOrderTileCycles(t.micro_kernel, problem.target.pipeline,
                           PipelineTile(t.micro_kernel, t.pipelining, rows, shape, t.unroll), rows,
                           shape, t.unroll, t.kc);
}

double ColumnCycles(const MatmulProblem& problem, const Tiling& t, const PanelShape& shape,
                    bool is_packed) {
  const double blocks = static_cast<double>(problem.params.k) / static_cast<double>(t.kc);
  // The dot-product form streams rows of the weight beside those of the data.
  const bool is_dot = !is_packed && problem.params.layout == Layout::kNK;
  // Where only fetching matters, one stream comes from L2 much faster than several.
  const bool is_one_stream = problem.params.m == 1 && shape.columns == 1;
  const double dot_penalty = !is_dot || is_one_stream ? 1 : (problem.params.m == 1 ? 1.6 : 1.25);
  const auto tiles = [&](int64_t count, int64_t rows) {
    const int64_t rows_in_place =
        NeedsDataBlock(problem, t.micro_kernel) || t.packed_data ? 0 : rows;
    const bool aliases = RowsAlias(problem, rows_in_place + (is_dot ? shape.columns : 0));
    return static_cast<double>(count) * (aliases ? 1.5 : 1) * dot_penalty *
           OneTileCycles(problem, t, rows, shape);
  };
  return blocks * (tiles(t.rows.count, t.rows.size) + tiles(t.rows.edge_count, t.rows.edge_size));
}

// The share of an axis that falls to the busiest part.
double LargestShare(int64_t tiles, int64_t parts) {
  return static_cast<double>(CeilDiv(tiles, parts)) / static_cast<double>(tiles);
}

}  // namespace

double EstimateCycles(const MatmulProblem& problem, const CpuSchedule& schedule) {
  const MatmulParams& w = problem.params;
  const Tiling t = MakeTiling(problem, schedule);
  const double row_share = LargestShare(t.rows.tiles(), t.parts.rows);
  const double column_share = LargestShare(t.columns.tiles(), t.parts.columns);

  // The edge may be far cheaper than a whole tile, and it falls to the last part.
  const double whole = ColumnCycles(problem, t, t.panel, schedule.pack);
  const double last =
      t.columns.edge_count == 0 ? whole : ColumnCycles(problem, t, t.edge_panel, schedule.pack);
  const int64_t in_last_part = CeilDiv(t.columns.tiles(), t.parts.columns);
  const int64_t in_another =
      t.parts.columns == 1 ? 0 : CeilDiv(t.columns.tiles() - in_last_part, t.parts.columns - 1);
  double matrix = row_share * std::max(static_cast<double>(in_last_part - 1) * whole + last,
                                       static_cast<double>(in_another) * whole);

  const double weights = static_cast<double>(w.n * w.k) * column_share;
  if (!w.packs_ahead && schedule.pack) {
    const int shuffled = w.layout == Layout::kNK ? t.panel.columns_per_vector() : t.panel.group;
    const double cycles_per_vector = 3 + std::log2(shuffled) / 2;
    matrix += weights / t.panel.lanes * cycles_per_vector;
  }
  // Each thread fetches its own operands, mostly in the shadow of the multiplies. Data that does
  // not stay in L2 is fetched again for each block of columns.
  const double data_bytes =
      static_cast<double>(w.m * w.k) * row_share * SizeOf(t.micro_kernel.stored_data);
  const bool data_stays = data_bytes < static_cast<double>(problem.target.l2_bytes) / 2;
  const int64_t blocks = CeilDiv(t.columns.tiles(), t.parts.columns * t.column_block);
  const double bytes = weights * SizeOf(t.micro_kernel.stored_weight) +
                       data_bytes * static_cast<double>(data_stays ? 1 : blocks);
  matrix += bytes / kSharedCacheBytesPerCycle / 4;
  if (t.packed_data) {
    matrix += row_share * static_cast<double>(blocks * t.rows.tiles()) *
              PackingCycles(*t.packed_data, t.rows.size, w.k) *
              (problem.target.pipeline == Pipeline::kNo ? 1 : 1.5);
  }
  if (NeedsDataBlock(problem, t.DataKernel())) {
    matrix += (t.reads_in_place ? 0.5 : 2) * row_share *
              static_cast<double>(w.m * CeilDiv(w.k, t.panel.lanes) * blocks);
  }

  return CyclesOnThreads(matrix * static_cast<double>(CeilDiv(w.batch, t.parts.batch)),
                         t.parts.batch * t.parts.rows * t.parts.columns, problem.target);
}

}  // namespace tiletune
