// With act=i8, each block of a row of data becomes bytes and a scale, as it does in ONNX Runtime.
#pragma once

#include <vector>

#include "kernels/ops/matmul/blocks/block_layout.h"

namespace tiletune {

struct QuantisedBlock {
  // Divided by the gain of the weights' first column.
  Expr scale;
  // What each unit of a stored zero point adds to the block's sum of products. Where there are
  // none, what the middle code does.
  Expr correction;
  // Each has `lanes` bytes, in the order in which the weights' steps take them.
  std::vector<Expr> codes;
};

// Signed weights that have no zero points need none.
inline bool NeedsCorrection(const BlockLayout& layout) {
  return layout.format.has_zero_points || !layout.is_signed;
}

// `load` gives that many lanes of the block from a position on, with zeros beyond the end of K.
QuantisedBlock QuantiseBlock(Builder& b, const BlockLayout& layout, int lanes,
                             const std::function<Expr(int first)>& load);

}  // namespace tiletune
