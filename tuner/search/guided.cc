#include "tuner/search/guided.h"

#include <algorithm>

#include "tuner/search/descent.h"

namespace tiletune {
namespace {

constexpr size_t kOpeningLandmarks = 6;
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

      rest_(space, seed) {
  for (size_t i = 0; i < std::min(kOpeningLandmarks, space.landmarks.size()); ++i)
    opening_.push_back(space.landmarks[i]);
  essences_.insert(Foresee(space.landmarks.front()).essence);
}

std::optional<Point> Guided::Propose(const IsFresh& is_fresh) {
  const auto is_new = [&](const Point& point) {
    return is_fresh(point) && !essences_.contains(Foresee(point).essence);
  };
  std::optional<Point> point = Choose(is_new);
  if (!point) point = rest_.Propose(is_fresh);
  if (point) essences_.insert(Foresee(*point).essence);
  return point;
}

void Guided::Observe(const Point& point, double cost) {
  essences_.insert(Foresee(point).essence);
  ranking_.emplace(cost, point);
}

std::optional<Point> Guided::Choose(const IsFresh& is_new) {
  const auto opening = std::ranges::find_if(opening_, is_new);
  if (opening != opening_.end()) return *opening;
  ++turn_;

  // The other landmarks are slipped in, as one may lie in a deeper valley.
  const auto landmark = std::ranges::find_if(space_.landmarks, is_new);
  if (landmark != space_.landmarks.end() && (turn_ % 3 == 0 || ranking_.empty())) return *landmark;
  return Descend(is_new);
}

std::optional<Point> Guided::Descend(const IsFresh& is_new) {
  for (const auto& [cost, from] : ranking_) {
    if (exhausted_.contains(from)) continue;
    std::map<double, Point> by_estimate;
    for (const Point& to : Steps(space_, from)) {
      const double jitter = 1 + kJitter * static_cast<double>(random_() % 1024) / 1024;
      if (is_new(to)) by_estimate.emplace(Foresee(to).cost * jitter, to);
    }
    if (!by_estimate.empty()) return by_estimate.begin()->second;
    exhausted_.insert(from);
  }
  return std::nullopt;
}

}  // namespace tiletune
