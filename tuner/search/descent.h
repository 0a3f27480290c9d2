#pragma once

#include <map>

#include "tuner/search/sweep.h"

namespace tiletune {

// Tries the space's seeds, and then always a neighbour of the best point that still has an
// untried one. So it descends while it can, and then widens the search by degrees.
class Descent final : public Strategy {
 public:
  Descent(const Space& space, uint64_t seed) : space_(space), random_(seed), rest_(space, seed) {}

  std::optional<Point> Propose(const IsFresh& is_fresh) override;
  void Observe(const Point& point, double cost) override { frontier_.emplace(cost, point); }

 private:
  const Space& space_;
  std::mt19937_64 random_;
  std::multimap<double, Point> frontier_;
  RandomSweep rest_;
};

// The admitted points one step away: another word, or the nearest value with one factor larger or
// smaller.
std::vector<Point> Neighbours(const Space& space, const Point& point);

}  // namespace tiletune
