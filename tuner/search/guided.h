#pragma once

#include <map>
#include <set>

#include "tuner/search/sweep.h"

namespace tiletune {

// Opens with the hints and the seeds, and then descends from the best point so far, by the
// step that the estimate likes best. It spends no trial on a point that does the same work as one
// before it, while any other is near. Those that would spill come last.
class Guided final : public Strategy {
 public:
  Guided(const Space& space, uint64_t seed, std::vector<Point> hints);

  std::optional<Point> Propose(const IsFresh& is_fresh) override;
  void Observe(const Point& point, double cost) override;

 private:
  std::optional<Point> Choose(const IsFresh& is_new);
  std::optional<Point> Descend(const IsFresh& is_new);
  CostEstimate EstimateCost(const Point& point) const { return space_.estimate(space_.At(point)); }

  const Space& space_;
  std::mt19937_64 random_;
  std::vector<Point> opening_;
  int turn_ = 0;
  std::set<std::string> dedup_keys_;
  std::multimap<double, Point> ranking_;
  std::set<Point> exhausted_;
  RandomSweep rest_;
  RandomSweep spilling_;
};

}  // namespace tiletune
