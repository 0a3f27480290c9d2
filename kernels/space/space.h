// A search space: the product of its knobs' values, less what its constraints remove.
// It may hold billions of configs, so it is never listed.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "kernels/space/config.h"

namespace tiletune {

struct Knob {
  std::string name;
  // What each factor means, outermost first; one entry for a word or a number.
  std::vector<std::string> meanings;
  std::vector<Value> values;
  // Set for a split: the extent of its loop.
  std::optional<int64_t> extent;
};

struct Constraint {
  std::string name;
  // What it asks, in words that say what to change.
  std::string rule;
  std::function<bool(const Config&)> holds;
  // If any are listed, the constraint only spares a search from configs that would work but lose.
  // It gives way to a user who sets one of these knobs.
  std::vector<std::string> yields_to;
};

// What a generator can tell of a config without compiling it.
struct CostEstimate {
  // A rough cost, which is good only for ranking.
  double cost = 1;
  // Configs that have the same do the same work in the same order.
  std::string dedup_key;
  // A search tries such a config only when it has no other.
  bool would_spill = false;
};

using Estimator = std::function<CostEstimate(const Config&)>;

// For each knob, an index into its values.
using Point = std::vector<size_t>;

struct Space {
  std::vector<Knob> knobs;
  std::vector<Constraint> constraints;
  // Where a search should look first. The first is the default.
  std::vector<Point> seeds;
  // Only for configs that are admitted.
  Estimator estimate = [](const Config& config) {
    return CostEstimate{.dedup_key = Spell(config)};
  };
  // False where the estimate is the same for all, as for a user's own kernel.
  bool has_cost_model = true;

  // The size before constraints.
  double Product() const;

  Config At(const Point& point) const;
  Point Nearest(const Config& config) const;
  Point Random(std::mt19937_64& random) const;

  // Steps like an odometer, and returns false on wrapping round to the first point.
  bool Advance(Point& point) const;

  // The first constraint that fails, or null.
  const Constraint* Violation(const Config& config) const;
  bool Admits(const Point& point) const { return Violation(At(point)) == nullptr; }

  // Visits every point, or a fixed random sample of a vast space. Returns the share visited.
  double Survey(const std::function<void(const Point&)>& visit) const;
};

struct Census {
  int64_t size = 0;
  // By constraint; a config counts against the first that it fails.
  std::vector<int64_t> removed;
  bool is_estimate = false;
};

Census TakeCensus(const Space& space);

}  // namespace tiletune
