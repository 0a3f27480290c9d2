// The largest value under a window, in each channel. The padding has no part in it.
#pragma once

#include "kernels/ops/direct/problem.h"

namespace tiletune {

class MaxPool final : public Operation {
 public:
  // The window must have passed CheckWindow. Throws InputError for a type that is only of weights.
  MaxPool(const Window& window, const DType& dtype);

  std::string Spelling() const override;
  std::vector<Operand> Inputs() const override;
  Operand Output() const override;
  double Flops() const override;
  Tensor Reference(const Tensors& inputs) const override;
  Generator OnCpu(const Target& target, bool has_cold_weights) const override;
  Generator OnVulkan(const Target& target) const override;

  DType dtype() const override { return dtype_; }
  std::vector<float> Tolerances(const Tensors& inputs, Accuracy accuracy) const override;
  std::vector<TestVector> MakeTestVectors() const override;
  Shape Extents() const override;
  int64_t Rows() const override { return RowsOf(window_); }
  RowTile TileRows(Interval rows) const override;
  // The list is the window's.
  Workload Resized(const Shape& sizes) const override;
  Size FlopsAt(const Sizes& sizes) const override;

 private:
  DirectProblem On(const Target& target) const;

  const Window window_;
  const DType dtype_;
};

OperationKind MaxPoolKind();

}  // namespace tiletune
