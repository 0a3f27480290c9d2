// A panel is the weights of one column tile, as the vectors that a register tile multiplies.
//
// A vector holds `group` consecutive depth values for each of `lanes / group` columns. Group 1 is
// the classic outer-product form. Larger groups fill the lanes when the columns alone cannot, and
// group == lanes is the dot-product form, in which an [n,k] weight needs no packing at all. Their
// price is a horizontal sum for each output, which shows when K is short.
//
// Here all of these count weights. Where an instruction sums several into one lane, as with bytes,
// a group is at least that many.
#pragma once

#include "kernels/gen/axis.h"
#include "kernels/gen/packed_layout.h"
#include "kernels/gen/packing.h"
#include "kernels/ops/matmul/params.h"

namespace tiletune {

// Vector v at depth k lies at origin + k * depth_stride + v * vector_stride.
struct Panel {
  PanelShape shape;
  Address origin;
  Expr depth_stride;
  Expr vector_stride;
  bool is_padded;
  // Between the depth values of a group, unless they are neighbours.
  Expr gap = 0;
  // Of the columns, in one that is not padded. If a run decides that, the panel is one vector.
  Expr live = shape.columns;

  // `origin` is where depth 0 would be.
  static Panel Packed(PanelShape shape, const Address& origin);

  // The group must be `lanes` for Layout::kNK.
  static Panel InPlace(Builder& b, PanelShape shape, const MatmulProblem& p, const Address& weight,
                       const Tile& j);

  // Only `live_depth` values of the group exist, which is fewer at the end of K.
  Expr Vector(int vector, const Expr& k, int live_depth) const;
};

// Fills the packed panel over `depth`, which starts at a multiple of the lanes.
void Pack(Builder& b, const MatmulProblem& p, const Address& weight, const Tile& j,
          const Range& depth, const Panel& panel);

}  // namespace tiletune
