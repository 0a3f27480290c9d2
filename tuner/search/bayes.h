#pragma once

#include <map>

#include "tuner/search/knob_features.h"
#include "tuner/search/sweep.h"

namespace tiletune {

// Bayesian optimisation, for a space with no cost model. It opens with the hints, the seeds and a
// few random points. Then it fits a Gaussian process to the trials, and proposes the point that is
// expected to improve most on the best. It never lists the space: it climbs towards that point from
// the leaders and from random ones.
class Bayes final : public Strategy {
 public:
  Bayes(const Space& space, uint64_t seed, std::vector<Point> hints);

  std::optional<Point> Propose(const IsFresh& is_fresh) override;
  void Observe(const Point& point, double cost) override { costs_[point] = cost; }
  void ObserveFailure(const Point& point) override { costs_[point] = HUGE_VAL; }

 private:
  // The best first.
  using Ranking = std::vector<std::pair<double, Point>>;

  Ranking Sample();
  // Returns the best target.
  double Fit(const Ranking& trials);
  std::optional<Point> Climb(const Ranking& trials, double goal, const IsFresh& is_fresh);
  void AddSteps(const Point& from, std::vector<Point>& points);
  Point Mutated(Point point);

  const Space& space_;
  std::mt19937_64 random_;
  std::vector<Point> opening_;
  const KnobFeatures features_;
  GaussianProcess model_;
  std::map<Point, double> costs_;
  bool is_bold_ = false;
  RandomSweep rest_;
};

}  // namespace tiletune
