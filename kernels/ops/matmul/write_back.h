// The end of a CPU's register tile. Partial sums wait in memory, and the epilogue runs once, after
// the last block of depth.
#pragma once

#include "kernels/gen/epilogue.h"
#include "kernels/ops/matmul/params.h"
#include "kernels/ops/matmul/register_tile.h"

namespace tiletune {

// Where the sums of one matrix of the batch go.
struct Destination {
  const EpilogueWriter& epilogue;
  Address out;
  Address partial_sums;
  // Of the matrix, within an operand that has the output's shape.
  Expr start;
};

// What the data's zero point has added to the sums of each column: itself, times the column's sum.
struct ZeroPointExcess {
  Expr zero_point;
  // As the bytes of an int32 for each column.
  Address column_sums;
};

void WriteBack(Builder& b, const MatmulProblem& p, const Destination& to,
               const std::optional<ZeroPointExcess>& excess, const Tile& i, const Tile& j,
               const Range& depth, const TileSums& sums);

// Adds a row of sums to a ZeroPointExcess's column sums, which the first block of depth starts.
void AddColumnSums(Builder& b, const Address& column_sums, const Tile& j, const Range& depth,
                   const std::vector<Expr>& sums);

}  // namespace tiletune
