// How many of some bools hold, and then where those lie, in order. The rest is left as it was.
#pragma once

#include "kernels/ops/serial/serial.h"

namespace tiletune {

class NonZero final : public SerialOperation {
 public:
  explicit NonZero(int64_t length) : length_(length) {}

  std::string Spelling() const override { return fmt::format("non_zero:length={}", length_); }
  std::vector<Operand> Inputs() const override { return {{"data", Element::kBool, {length_}}}; }
  Operand Output() const override { return {"out", Element::kI32, {1 + length_}}; }
  double Flops() const override { return static_cast<double>(length_); }
  Tensor Reference(const Tensors& inputs) const override;
  Workload Resized(const Shape& sizes) const override { return Workload::Make<NonZero>(sizes[0]); }

 private:
  Shape sizes() const override { return {length_}; }
  Plan Generate(const Target& target, const Sizes& sizes) const override;

  const int64_t length_;
};

OperationKind NonZeroKind();

}  // namespace tiletune
