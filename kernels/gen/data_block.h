// Data that the multiplier cannot take as it is stored is converted a cache block at a time. Each
// value meets every column tile of the block, so to convert it at each use would cost far more.
#pragma once

#include "kernels/gen/axis.h"
#include "kernels/gen/multiplier.h"

namespace tiletune {

// Between the rows of a converted block that is so deep.
int64_t DataBlockStride(const Multiplier& multiplier, int64_t depth);

// The zero point of converted bytes, as an int32.
ir::Expr ConvertZeroPoint(const Multiplier& multiplier, const ir::Expr& zero_point);

struct DataBlock {
  // Where row 0 and depth 0 would be.
  ir::Address origin;
  int64_t stride;
};

// `depth` starts at a multiple of the multiplier's values. Only integers have a zero point.
void ConvertData(ir::Builder& b, const Multiplier& multiplier, const ir::Address& data,
                 int64_t k_extent, const std::optional<ir::Expr>& zero_point, const Range& rows,
                 const Range& depth, const DataBlock& block);

}  // namespace tiletune
