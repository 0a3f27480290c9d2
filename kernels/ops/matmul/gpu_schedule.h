// The GPU matmul's knobs as plain data, and what they come to for one shape.
#pragma once

#include <array>

#include "kernels/gen/micro_kernels.h"
#include "kernels/gen/operands.h"
#include "kernels/gen/packed_layout.h"
#include "kernels/ops/matmul/blocks/block_layout.h"
#include "kernels/ops/matmul/gpu_operand.h"
#include "kernels/ops/matmul/params.h"
#include "kernels/space/config.h"

namespace tiletune {

// One side of a workgroup's tile.
struct Spread {
  int64_t threads = 1;
  int64_t each = 1;

  int64_t size() const { return threads * each; }
};

struct GpuSchedule {
  Spread rows;
  Spread columns;
  // A step of K is some turns of a loop, each of which gives a thread some depth values.
  int64_t turns = 1;
  int64_t unroll = 1;
  // The threads that share each sum.
  int64_t split = 1;
  int64_t vector = 1;
  bool pack = true;
  int64_t group = 1;
  Operands stage;
  bool pad = false;
  bool prefetch = false;
};

// Every Vulkan device allows this many threads.
inline constexpr int64_t kLeastWorkgroup = 64;

inline constexpr std::array kGpuVectors = {1, 2, 4};

// K, in the values or words that a lane takes.
int64_t GpuDepth(const MatmulParams& w);
Size GpuDepth(const MatmulProblem& p);

// A schedule clamped to the extents and rounded to what the generator can do.
struct GpuTiling : GpuSchedule {
  MicroKernel micro_kernel;
  // As the main kernel finds them in global memory.
  VectorLayout data;
  VectorLayout weight;
  // A long K is cut into passes, each a multiple of the step.
  int64_t pass_depth = 1;
  int64_t passes = 1;
  int64_t row_tiles = 1;
  int64_t column_tiles = 1;

  int64_t threads() const { return rows.threads * columns.threads * split; }
  int64_t sums() const { return rows.each * columns.each; }
  int64_t step() const { return turns * split * unroll; }

  // The depth values that a thread takes side by side.
  int granule() const { return std::max(data.depth_lanes, weight.depth_lanes); }

  int64_t SharedBytes() const;
};

// The schedule's vector and group must be among kGpuVectors.
GpuTiling MakeTiling(const MatmulProblem& problem, const GpuSchedule& schedule);

// The same for a kernel with open sizes, whose tile counts then mean nothing.
GpuTiling MakeOpenTiling(const MatmulProblem& problem, GpuSchedule schedule);

PackedLayout PackedLayoutOf(const MatmulParams& w, const GpuTiling& tiling);
BlockLayout BlockLayoutOf(const MatmulParams& w, const GpuTiling& tiling);

// The depth of a packed panel, and the size of a whole packed weight with its batch.
int64_t PackedDepth(const MatmulParams& w, const GpuTiling& tiling);
int64_t PackedBytes(const MatmulParams& w, const GpuTiling& tiling);

// The weight as it arrives, read in vectors of at most that many columns or depth values.
VectorLayout WeightInPlace(const MatmulProblem& p, int64_t columns, int64_t depth);

}  // namespace tiletune
