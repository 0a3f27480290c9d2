// Data that the micro-kernel cannot take as it is stored is converted a cache block at a time, mc
// rows by kc values, and a convolution's rows are gathered there too. Each value meets every column
// tile of the block, so to do this at each use would cost far more.
#pragma once

#include "kernels/gen/axis.h"
#include "kernels/gen/micro_kernels.h"
#include "kernels/ops/matmul/params.h"

namespace tiletune {

bool NeedsDataBlock(const MatmulProblem& problem, const MicroKernel& micro_kernel);

// Between the rows of a block that is so deep.
int64_t DataBlockStride(const RowReader& rows, const MicroKernel& micro_kernel, int64_t depth);

// The zero point of converted bytes, as an int32.
Expr ConvertZeroPoint(const MicroKernel& micro_kernel, const Expr& zero_point);

// It stores whole vectors, so each run spills into the next, and the last into the row's slack.
class RowCopier {
 public:
  // Only integers have a zero point.
  RowCopier(Builder& b, const MicroKernel& m, Address data, std::optional<Expr> zero_point)
      : b_(b), m_(m), data_(std::move(data)), zero_point_(std::move(zero_point)) {}

  // Part of a run that is `extent` long.
  void Copy(const Expr& from, const Address& to, const Range& part, int64_t extent) const;

  void CopyRun(const Expr& from, const Address& to, int64_t count) const;
  void PadRun(const Address& to, int64_t count) const;

 private:
  Expr Prepare(const Expr& stored) const;

  Builder& b_;
  const MicroKernel& m_;
  const Address data_;
  const std::optional<Expr> zero_point_;
};

}  // namespace tiletune
