// A strategy only proposes. Results may reach it late and out of order, and it may be told of
// points that it never proposed, such as those in the log.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/space/space.h"

namespace tiletune {

// Whether a point is admitted and has not been tried.
using IsFresh = std::function<bool(const Point&)>;

class Strategy {
 public:
  virtual ~Strategy() = default;

  // A fresh point, or nothing once it can find none.
  virtual std::optional<Point> Propose(const IsFresh& is_fresh) = 0;

  // The first is for the points that worked.
  virtual void Observe(const Point& /*point*/, double /*cost*/) {}
  virtual void ObserveFailure(const Point& /*point*/) {}
};

std::vector<std::string> StrategyNames();

// The space must outlive the strategy. Only some strategies ask for hints.
std::unique_ptr<Strategy> MakeStrategy(const std::string& name, const Space& space, uint64_t seed,
                                       const std::function<std::vector<Point>()>& find_hints);

}  // namespace tiletune
