// Data that is packed, as weights are: each step of a row tile is the tile's rows side by side. A
// vector then serves several rows, and the tile reads one stream. It costs a pass over each block
// of data for each block of columns, so it loses where there are few columns.
#pragma once

#include "kernels/ops/matmul/register_tile.h"

namespace tiletune {

// Of a tile of up to so many rows. A step has `depth` values of each.
struct PackedDataShape {
  ir::Scalar element;
  int depth;
  int64_t most_rows;

  int unit_bytes() const { return depth * SizeOf(element); }
  // So many rows are packed at a time.
  int rows_in_vector() const { return 16 / unit_bytes(); }
  int64_t StepSize() const { return RoundUp(most_rows, rows_in_vector()) * depth; }
  int64_t TileSize(int64_t kc) const { return CeilDiv(kc, depth) * StepSize(); }
};

// Packs rows_in_vector rows. `to` is where depth 0 of the first would go.
void PackRows(Builder& b, const PackedDataShape& shape, const DataRows& rows, const Range& depth,
              const Address& to);

// On a core with two load ports, as TileCycles has it.
double PackingCycles(const PackedDataShape& shape, int64_t rows, int64_t depth);

}  // namespace tiletune
