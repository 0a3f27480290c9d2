// Data that the multiplier cannot take as it is stored is converted a cache block at a time, and a
// convolution's rows are gathered there too. Each value meets every column tile of the block, so to
// do this at each use would cost far more.
#pragma once

#include "kernels/gen/axis.h"
#include "kernels/gen/multiplier.h"
#include "kernels/workload/workload.h"

namespace tiletune {

inline bool NeedsDataBlock(const Workload& workload, const Multiplier& multiplier) {
  return workload.window || multiplier.converts_data();
}

// The values that are copied together, and which a block of depth must therefore not cut.
int64_t DataBlockRun(const Workload& workload, const Multiplier& multiplier);

// Between the rows of a block that is so deep.
int64_t DataBlockStride(const Workload& workload, const Multiplier& multiplier, int64_t depth);

// The zero point of converted bytes, as an int32.
ir::Expr ConvertZeroPoint(const Multiplier& multiplier, const ir::Expr& zero_point);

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

void FillDataBlock(ir::Builder& b, const Workload& workload, const Multiplier& multiplier,
                   const StoredData& data, const Range& rows, const Range& depth,
                   const DataBlock& block);

}  // namespace tiletune
