// Where the k first values of each row lie, in order. Of equal values the earlier comes first, and
// a NaN is larger than any number.
#pragma once

#include "kernels/ops/serial/serial.h"

namespace tiletune {

struct TopKParams {
  // Neither halves nor bools.
  Element element;
  int64_t rows;
  int64_t length;
  int64_t k;
  bool takes_largest;
};

class TopK final : public SerialOperation {
 public:
  explicit TopK(const TopKParams& params) : p_(params) {}

  std::string Spelling() const override;
  std::vector<Operand> Inputs() const override {
    return {{"data", p_.element, {p_.rows, p_.length}}};
  }
  Operand Output() const override { return {"out", Element::kI32, {p_.rows, p_.k}}; }
  double Flops() const override;
  Tensor Reference(const Tensors& inputs) const override;

  Workload Resized(const Shape& sizes) const override;

 private:
  Shape sizes() const override { return {p_.rows, p_.length, p_.k}; }
  Plan Generate(const Target& target, const Sizes& sizes) const override;

  const TopKParams p_;
};

OperationKind TopKKind();

}  // namespace tiletune
