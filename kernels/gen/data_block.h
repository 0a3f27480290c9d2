// Data that the micro-kernel cannot take as it is stored is converted a cache block at a time, and
// a convolution's rows are gathered there too. Each value meets every column tile of the block, so
// to do this at each use would cost far more.
#pragma once

#include "kernels/gen/axis.h"
#include "kernels/gen/micro_kernels.h"
#include "kernels/workload/workload.h"

namespace tiletune {

inline bool NeedsDataBlock(const Workload& workload, const MicroKernel& micro_kernel) {
  return workload.window || micro_kernel.converts_data();
}

// The values that are copied together, and which a block of depth must therefore not cut.
int64_t DataBlockRun(const Workload& workload, const MicroKernel& micro_kernel);

// Between the rows of a block that is so deep.
int64_t DataBlockStride(const Workload& workload, const MicroKernel& micro_kernel, int64_t depth);

// The zero point of converted bytes, as an int32.
ir::Expr ConvertZeroPoint(const MicroKernel& micro_kernel, const ir::Expr& zero_point);

struct StoredData {
  ir::Address first;
  // Only integers have one.
  std::optional<ir::Expr> zero_point;
};

struct DataBlock {
  // Where row 0 and depth 0 would be.
  ir::Address origin;
  int64_t stride;
};

void FillDataBlock(ir::Builder& b, const Workload& workload, const MicroKernel& micro_kernel,
                   const StoredData& data, const Range& rows, const Range& depth,
                   const DataBlock& block);

}  // namespace tiletune
