// Attention in one kernel. It takes the keys a block at a time, with a softmax that is brought up
// to date as it goes, so that no matrix of scores is ever whole.
#pragma once

#include "kernels/ops/attention/params.h"
#include "kernels/ops/registry.h"

namespace tiletune {

class Attention final : public Operation {
 public:
  // Throws InputError if it is beyond the limits.
  explicit Attention(AttentionParams params);

  const AttentionParams& params() const { return w_; }

  std::string Spelling() const override;
  std::vector<Operand> Inputs() const override;
  Operand Output() const override;
  double Flops() const override;
  Tensor Reference(const Tensors& inputs) const override;
  Generator OnCpu(const Target& target, bool has_cold_weights) const override;
  Generator OnVulkan(const Target& target) const override;

  DType dtype() const override { return w_.dtype; }
  std::vector<float> Tolerances(const Tensors& inputs, Accuracy accuracy) const override;
  std::vector<TestVector> MakeTestVectors() const override;
  Shape Extents() const override { return {w_.q, w_.kv, w_.d}; }
  std::optional<Term> formula() const override { return w_.formula; }
  Workload WithFormula(const std::optional<Term>& formula) const override;
  std::optional<int64_t> PrologueColumns(const Sizes& open_sizes) const override;
  // The list is that of AttentionSizes.
  Workload Resized(const Shape& sizes) const override;
  Size FlopsAt(const Sizes& sizes) const override;

 private:
  const AttentionParams w_;
};

inline constexpr int64_t kMaxHeadSize = 1024;

OperationKind AttentionKind();

}  // namespace tiletune
