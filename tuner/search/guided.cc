#include "tuner/search/guided.h"

#include <algorithm>

#include "tuner/search/descent.h"

namespace tiletune {
namespace {

constexpr size_t kOpeningSeeds = 6;
// Estimates that are closer than this are put in a random order.
constexpr double kJitter = 0.02;

bool HaveOneTile(const Value& a, const Value& b) {
  const auto* first = std::get_if<Factors>(&a);
  const auto* second = std::get_if<Factors>(&b);
  return first != nullptr && second != nullptr && first->size() > 1 &&
         first->back() == second->back();
}

// The neighbours, and every other block for the same tile, since a cache's edge may lie beyond a
// plateau.
std::set<Point> Steps(const Space& space, const Point& from) {
  const std::vector<Point> neighbours = Neighbours(space, from);
  std::set<Point> steps(neighbours.begin(), neighbours.end());
  for (size_t knob = 0; knob < from.size(); ++knob) {
    const std::vector<Value>& values = space.knobs[knob].values;
    for (Point to = from; const Value& value : values) {
      to[knob] = &value - values.data();
      if (HaveOneTile(values[from[knob]], value) && Distance(values[from[knob]], value) <= 5)
        steps.insert(to);
    }
  }
  return steps;
}

}  // namespace

Guided::Guided(const Space& space, uint64_t seed, std::vector<Point> hints)
    : space_(space),
      random_(seed),
      opening_(std::move(hints)),
      rest_(space, seed),
      spilling_(space, seed) {
  for (size_t i = 0; i < std::min(kOpeningSeeds, space.seeds.size()); ++i)
    opening_.push_back(space.seeds[i]);
  dedup_keys_.insert(EstimateCost(space.seeds.front()).dedup_key);
}

std::optional<Point> Guided::Propose(const IsFresh& is_fresh) {
  const auto is_new = [&](const Point& point) {
    if (!is_fresh(point)) return false;
    const CostEstimate estimate = EstimateCost(point);
    return !estimate.would_spill && !dedup_keys_.contains(estimate.dedup_key);
  };
  std::optional<Point> point = Choose(is_new);
  if (!point)
    point =
        rest_.Propose([&](const Point& p) { return is_fresh(p) && !EstimateCost(p).would_spill; });
  if (!point) point = spilling_.Propose(is_fresh);
  if (point) dedup_keys_.insert(EstimateCost(*point).dedup_key);
  return point;
}

void Guided::Observe(const Point& point, double cost) {
  dedup_keys_.insert(EstimateCost(point).dedup_key);
  ranking_.emplace(cost, point);
}

std::optional<Point> Guided::Choose(const IsFresh& is_new) {
  const auto opening = std::ranges::find_if(opening_, is_new);
  if (opening != opening_.end()) return *opening;
  ++turn_;

  // The other seeds are slipped in, as one may lie in a deeper valley.
  const auto seed_point = std::ranges::find_if(space_.seeds, is_new);
  if (seed_point != space_.seeds.end() && (turn_ % 3 == 0 || ranking_.empty())) return *seed_point;
  return Descend(is_new);
}

std::optional<Point> Guided::Descend(const IsFresh& is_new) {
  for (const auto& [cost, from] : ranking_) {
    if (exhausted_.contains(from)) continue;
    std::map<double, Point> by_estimate;
    for (const Point& to : Steps(space_, from)) {
      const double jitter = 1 + kJitter * static_cast<double>(random_() % 1024) / 1024;
      if (is_new(to)) by_estimate.emplace(EstimateCost(to).cost * jitter, to);
    }
    if (!by_estimate.empty()) return by_estimate.begin()->second;
    exhausted_.insert(from);
  }
  return std::nullopt;
}

}  // namespace tiletune
