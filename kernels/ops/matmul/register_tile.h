// The innermost loop: a few rows of data times a panel, summed in registers.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/gen/micro_kernels.h"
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

// By row, then by vector of consecutive columns.
using TileSums = std::vector<std::vector<Expr>>;

// Each turn of the loop takes `unroll` depth values, a multiple of the panel's group.
TileSums MultiplyTile(Builder& b, const MicroKernel& micro_kernel, const DataRows& data,
                      const Panel& panel, const Range& depth, int unroll,
                      std::span<const Prefetcher> prefetchers);

// Of vectors that each have two columns of one row, and then the same of another.
std::vector<Expr> TakeRowOfPair(const std::vector<Expr>& vectors, int row);

// Whether one instruction takes two of the rows.
bool PairsRows(const MicroKernel& micro_kernel, int64_t rows, const PanelShape& shape);

// The vector registers that such a tile needs if it is not to spill.
int64_t RegistersNeeded(const MicroKernel& micro_kernel, int64_t rows, const PanelShape& shape);

// A rough time for such a tile, on a core with two multipliers and two load ports.
double TileCycles(const MicroKernel& micro_kernel, int64_t rows, const PanelShape& shape,
                  int64_t depth);

}  // namespace tiletune
