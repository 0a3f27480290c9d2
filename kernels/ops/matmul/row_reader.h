// How a matmul reads the rows of its data. These lie as they are; a convolution's are gathered.
#pragma once

#include "kernels/ops/matmul/data_block.h"
#include "kernels/ops/matmul/gpu_operand.h"

namespace tiletune {

class RowReader {
 public:
  RowReader(Size m, Size k) : m_(std::move(m)), k_(std::move(k)) {}
  virtual ~RowReader() = default;

  virtual bool is_gathered() const { return false; }

  // The elements of one matrix of the batch.
  virtual Size Elements() const { return m_ * k_; }

  // A row is runs of so many values that lie side by side.
  virtual Size RunLength() const { return k_; }

  // Where a value lies. Empty in the padding.
  virtual std::optional<int64_t> Locate(int64_t row, int64_t k) const {
    return row * k_.fixed() + k;
  }

  // On a CPU: the values that are copied together, and which a block of depth must not cut.
  virtual int64_t CopyLength(const MicroKernel& micro_kernel) const {
    return micro_kernel.values();
  }

  virtual void CopyRow(Builder& b, const RowCopier& copier, const Expr& row, const Range& depth,
                       const Address& to) const {
    copier.Copy(row * b.Index(k_), to, depth, k_.fixed());
  }

  // On a CPU, for gathered rows. Most are runs of CopyLength values at even steps, which need no
  // copy. This is the step, unless no row is like that.
  virtual std::optional<Size> RunStride() const { return std::nullopt; }
  // Where such a row starts, and -1 for any other.
  virtual Expr StartInPlace(Builder& /*b*/, const Expr& /*row*/) const { return -1; }

  // On a GPU. Null for rows that are read where they lie. The padding fills a lane.
  virtual std::shared_ptr<const GpuGather> GatherOnGpu(const Expr& /*first_row*/,
                                                       const Expr& /*padding*/) const {
    return nullptr;
  }

 private:
  Size m_;
  Size k_;
};

}  // namespace tiletune
