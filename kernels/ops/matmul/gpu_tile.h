// One workgroup's sums: the loop over K, and the reduction among threads that split it.
#pragma once

#include <optional>
#include <vector>

#include "kernels/gen/axis.h"
#include "kernels/gen/outer_product.h"
#include "kernels/ops/matmul/gpu_schedule.h"

namespace tiletune {

// What falls to one thread, counted within its workgroup's tile. Threads take turns at rows and at
// vectors of columns, so that neighbours read and write neighbouring memory.
struct ThreadShare {
  std::vector<Expr> rows;
  std::vector<Expr> columns;
  // Which of the threads that split K this is, and how far apart their slots are.
  Expr part;
  int64_t part_stride;
};

ThreadShare ShareOfThread(Builder& b, const GpuTiling& tiling);

// Adds up the sums of the threads that split K, all of which must come here.
void SumParts(Builder& b, const GpuTiling& tiling, const ThreadShare& share,
              const Accumulators& sums);

// Every thread must come here. The whole sums end up with those whose part is 0, in vectors that
// follow the share's columns. Only integers have a zero point.
Accumulators MultiplyPanels(Builder& b, const GpuTiling& tiling, const ThreadShare& share,
                            const GpuPanel& data, const GpuPanel& weight, const Range& depth,
                            const std::optional<Expr>& zero_point);

}  // namespace tiletune
