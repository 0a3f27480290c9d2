// Non-maximum suppression. For each image and class, the box with the best score is kept, those
// that overlap it too much are dropped, and so on. Of equal scores the earlier is the better.
//
// The output is how many are kept, and then where their scores lie. The rest is left as it was.
#pragma once

#include "kernels/ops/serial/serial.h"

namespace tiletune {

struct SuppressionParams {
  int64_t images;
  int64_t classes;
  int64_t boxes;
  // That can be kept of each class of an image.
  int64_t room;
};

class Suppression final : public SerialOperation {
 public:
  explicit Suppression(const SuppressionParams& params) : p_(params) {}

  std::string Spelling() const override;
  // A box is its least y and x, its greatest, and its area. Only those that are marked as
  // candidates count. `limit` is at most the room, and `overlap` is of intersection over union.
  std::vector<Operand> Inputs() const override;
  Operand Output() const override {
    return {"out", Element::kI32, {1 + p_.images * p_.classes * p_.room}};
  }
  double Flops() const override {
    return static_cast<double>(p_.images * p_.classes * p_.boxes * (1 + p_.room));
  }
  Tensor Reference(const Tensors& inputs) const override;
  Workload Resized(const Shape& sizes) const override;

  static constexpr int64_t kBoxValues = 5;

 private:
  Shape sizes() const override { return {p_.images, p_.classes, p_.boxes, p_.room}; }
  Plan Generate(const Target& target, const Sizes& sizes) const override;

  const SuppressionParams p_;
};

OperationKind SuppressionKind();

}  // namespace tiletune
