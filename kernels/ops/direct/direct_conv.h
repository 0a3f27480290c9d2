// Convolutions that slide over the image where it lies, with the output's channels in the lanes.
// They suit groups with too few channels to fill a matmul's tile: above all the depthwise, whose
// groups have one. Taps in the padding are skipped.
#pragma once

#include "kernels/ops/direct/problem.h"
#include "kernels/ops/sums/sum_of_products.h"

namespace tiletune {

// The weight is [kernel height, kernel width, channels of a group, n].
class DirectConv final : public SumOfProducts {
 public:
  // The window, which must have passed CheckWindow, decides m and k. Throws InputError.
  DirectConv(const Window& window, int64_t groups, const MatmulParams& params);

  std::string Spelling() const override;
  std::vector<Operand> Inputs() const override;
  Operand Output() const override;
  Generator OnCpu(const Target& target, bool has_cold_weights) const override;
  Generator OnVulkan(const Target& target) const override;

  double DistanceTo(const Operation& other) const override;
  Workload WithEpilogue(const Epilogue& epilogue) const override;
  int64_t Rows() const override { return w_.batch > 1 ? 1 : RowsOf(window_); }
  RowTile TileRows(Interval rows) const override;
  // The list is the window's.
  Workload Resized(const Shape& sizes) const override;
  Size FlopsAt(const Sizes& sizes) const override;
  std::vector<double> Sums(const Tensors& inputs, Interval depth, Summands summands) const override;

 private:
  DepthAxis depth_axis() const override { return {kWeight, w_.n}; }
  bool is_depthwise() const { return groups_ == window_.channels; }
  DirectProblem On(const Target& target) const;

  const Window window_;
  const int64_t groups_;
};

OperationKind DepthwiseKind();
OperationKind DirectConvKind();

}  // namespace tiletune
