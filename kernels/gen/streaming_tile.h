// A tile on Arm's matrix unit, SME, as assembly. Its sums gather in the unit's own array, ZA, and
// are stored for ordinary code to finish.
//
// The code goes by the length of vector that it finds, so it is right for any. It enters and leaves
// streaming mode itself, so to its caller it is an ordinary stretch of code.
#pragma once

#include "kernels/gen/micro_kernels.h"

namespace tiletune {

// All is counted in words of four bytes, each of which is one row's or one column's part of a step.
struct StreamingTile {
  // From one step to the next.
  int64_t data_step = 0;
  int64_t weight_step = 0;
  int64_t columns = 0;
  // From one row of sums to the next.
  int64_t sums_stride = 0;
};

// With multi-vector instructions, so few rows are multiplied one by one, which wastes none of ZA.
inline constexpr int kMaxRowsOneByOne = 4;

// Writes the sums of `rows` rows, of which there are at most `most_rows`, over at least one step.
void MultiplyStreaming(Builder& b, const StreamingKernel& kernel, const StreamingTile& tile,
                       int64_t most_rows, const Expr& rows, const Expr& steps, const Address& data,
                       const Address& weight, const Address& sums);

// A guess, as nothing has been timed. `lanes` is the words in a streaming vector.
double StreamingCycles(const StreamingKernel& kernel, int64_t lanes, int64_t rows, int64_t columns,
                       int64_t steps);

}  // namespace tiletune
