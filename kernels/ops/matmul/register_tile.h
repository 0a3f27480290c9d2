// The innermost loop: a few rows of data times a panel, summed in registers.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/gen/in_order_loop.h"
#include "kernels/gen/prefetcher.h"
#include "kernels/ops/matmul/panel.h"

namespace tiletune {

// The rows of data in a tile, each `k_extent` long.
struct DataRows {
  int count;
  Size k_extent;
  // Where depth 0 of each would lie, for the run that starts at this depth. If null, they are ones.
  std::function<std::vector<Address>(const Expr& run)> locate;
  // The values that lie side by side, unless the whole row does.
  std::optional<int64_t> run_length;
};

// Each run's rows are located once. Its range counts from the run's start.
void ForRuns(Builder& b, const DataRows& data, const Range& depth,
             const std::function<void(const Expr& run, std::span<const Address> starts,
                                      const Range& range, const Size& extent)>& body);

// By row, then by vector of consecutive columns.
using TileSums = std::vector<std::vector<Expr>>;

// Each turn of the loop takes `unroll` depth values, a multiple of the panel's group.
TileSums MultiplyTile(Builder& b, const MicroKernel& micro_kernel, const DataRows& data,
                      const Panel& panel, const Range& depth, int unroll,
                      std::span<const Prefetcher> prefetchers);

// How an in-order core is to sum a tile.
struct Pipelining {
  Pipeline pipeline = Pipeline::kNo;
  // As InOrderTile has it.
  int packed_step_bytes = 0;
};

// Null if such a tile cannot be pipelined.
const InOrderLoop* PipelineTile(const MicroKernel& micro_kernel, const Pipelining& how,
                                int64_t rows, const PanelShape& shape, int64_t unroll);

// As MultiplyTile, with a loop from PipelineTile. `packed` is where depth 0 of packed data would
// lie.
TileSums MultiplyTileInOrder(Builder& b, const MicroKernel& micro_kernel, const InOrderLoop& loop,
                             const DataRows& data, const Pipelining& how,
                             const std::optional<Address>& packed, const Panel& panel,
                             const Range& depth, int unroll);

// Of vectors that each have two columns of one row, and then the same of another.
std::vector<Expr> TakeRowOfPair(const std::vector<Expr>& vectors, int row);

// Whether one instruction takes two of the rows.
bool PairsRows(const MicroKernel& micro_kernel, int64_t rows, const PanelShape& shape);

// The vector registers that such a tile needs if it is not to spill.
int64_t RegistersNeeded(const MicroKernel& micro_kernel, int64_t rows, const PanelShape& shape);

// A rough time for such a tile, on a core with two multipliers and two load ports.
double TileCycles(const MicroKernel& micro_kernel, int64_t rows, const PanelShape& shape,
                  int64_t depth);

// The same on an in-order core, with its loop if it has one. That has one multiplier, so two of its
// cycles count as one.
double InOrderTileCycles(const MicroKernel& micro_kernel, Pipeline core, const InOrderLoop* loop,
                         int64_t rows, const PanelShape& shape, int64_t unroll, int64_t depth);

}  // namespace tiletune
