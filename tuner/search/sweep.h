// The two strategies that learn nothing.
#pragma once

#include <random>

#include "tuner/search/strategy.h"

namespace tiletune {

// A strategy looks for its last few points by going through a space of up to this size. A larger
// one would hold it up past any budget.
inline constexpr double kMaxSwept = 1e6;

class GridSweep final : public Strategy {
 public:
  explicit GridSweep(const Space& space) : space_(space), next_(space.knobs.size()) {}
  std::optional<Point> Propose(const IsFresh& is_fresh) override;

 private:
  const Space& space_;
  Point next_;
  bool is_done_ = false;
};

class RandomSweep final : public Strategy {
 public:
  RandomSweep(const Space& space, uint64_t seed) : space_(space), random_(seed), rest_(space) {}
  std::optional<Point> Propose(const IsFresh& is_fresh) override;

 private:
  const Space& space_;
  std::mt19937_64 random_;
  // Finds the last few points, which draws would take long to hit.
  GridSweep rest_;
};

}  // namespace tiletune
