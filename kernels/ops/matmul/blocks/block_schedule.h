// The knobs of a CPU's matmul with weights in blocks, and what they come to for one shape.
#pragma once

#include "kernels/ops/matmul/blocks/block_layout.h"
#include "kernels/ops/matmul/cpu_schedule.h"

namespace tiletune {

enum class BlockPrefetch : uint8_t {
  kNone,
  // A little way ahead in the same stream, into L1. This is what keeps memory busy for one row.
  kNear,
  // The row tiles share out the next strip, and bring it into L2.
  kStrip,
};

struct BlockSchedule {
  BlockAndTile m;
  int64_t columns = 1;
  // The weight's blocks in a cache block.
  int64_t blocks = 1;
  bool pairs_columns = false;
  // For float data. Otherwise it is each block's sums that are scaled.
  bool scales_weights = false;
  bool expands = false;
  BlockPrefetch prefetch = BlockPrefetch::kNone;
  Parts parts;
};

// A schedule clamped to the extents and rounded to what the generator can do.
struct BlockTiling {
  MicroKernel micro_kernel;
  BlockLayout layout;
  Axis rows;
  Axis columns;
  // In tiles.
  int64_t row_block = 1;
  int64_t blocks = 1;
  bool scales_weights = false;
  bool expands = false;
  BlockPrefetch prefetch = BlockPrefetch::kNone;
  Parts parts;

  bool has_bytes() const { return micro_kernel.sum == ir::Scalar::kI32; }
  // The rows that one vector of sums has. It then has as many fewer columns.
  int rows_in_vector() const { return layout.group; }
  int columns_in_vector() const { return micro_kernel.lanes / rows_in_vector(); }
};

// Whether the micro-kernel gains by having two columns in a byte.
bool CanPairColumns(const MatmulProblem& problem);

BlockTiling MakeTiling(const MatmulProblem& problem, const BlockSchedule& schedule);

// Its group is 2 where a byte has two columns.
PanelLayout PanelLayoutOf(const MatmulProblem& problem, const BlockSchedule& schedule);

// The vector registers that the inner loop needs if it is not to spill.
int64_t RegistersNeeded(const BlockTiling& tiling);

// A rough time for one call, good only for ranking.
double EstimateCycles(const MatmulProblem& problem, const BlockSchedule& schedule);

}  // namespace tiletune
