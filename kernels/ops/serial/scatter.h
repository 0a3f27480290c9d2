// out = data; then out[places[i], :] = updates[i, :] for each i in turn. The places are in range.
#pragma once

#include "kernels/map/number.h"
#include "kernels/ops/serial/serial.h"

namespace tiletune {

struct ScatterParams {
  // Neither halves nor bools.
  Element element;
  int64_t rows;
  int64_t updates;
  int64_t width;
  // Of what is there and the update. With none, the update replaces it.
  std::optional<Function> combine;
};

class Scatter final : public SerialOperation {
 public:
  explicit Scatter(const ScatterParams& params) : p_(params) {}

  std::string Spelling() const override;
  std::vector<Operand> Inputs() const override;
  Operand Output() const override { return {"out", p_.element, {p_.rows, p_.width}}; }
  double Flops() const override { return static_cast<double>((p_.rows + p_.updates) * p_.width); }
  Tensor Reference(const Tensors& inputs) const override;

  Workload Resized(const Shape& sizes) const override;

 private:
  Shape sizes() const override { return {p_.rows, p_.updates, p_.width}; }
  Plan Generate(const Target& target, const Sizes& sizes) const override;

  const ScatterParams p_;
};

OperationKind ScatterKind();

}  // namespace tiletune
