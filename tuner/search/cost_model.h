// Boosted trees that learn a space's costs from its trials.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/space/space.h"

namespace tiletune {

class CostModel {
 public:
  explicit CostModel(const Space& space) : space_(space) {}

  void Observe(const Point& point, double cost);
  size_t observations() const { return costs_.size(); }

  // Lower is faster. It first learns afresh, if enough has been observed since it last did.
  std::vector<float> Predict(std::span<const Point> points);

 private:
  void AddFeatures(const Point& point, std::vector<float>& rows) const;
  void Learn();

  const Space& space_;
  std::vector<float> rows_;
  std::vector<double> costs_;
  size_t learnt_from_ = 0;
  std::unique_ptr<void, int (*)(void*)> trees_{nullptr, nullptr};
};

}  // namespace tiletune
