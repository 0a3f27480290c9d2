#include "tuner/search/descent.h"

#include <algorithm>
#include <set>

namespace tiletune {
namespace {

// Which way a value lies from another: its innermost factor that differs, and whether that is
// larger. Each word lies in a direction of its own.
std::string Direction(const Value& from, const Value& to) {
  const auto* a = std::get_if<Factors>(&from);
  const auto* b = std::get_if<Factors>(&to);
  if (a == nullptr || b == nullptr) return Spell(to);
  const auto [x, y] = std::mismatch(a->rbegin(), a->rend(), b->rbegin(), b->rend());
  if (x == a->rend() || y == b->rend()) return Spell(to);
  return std::to_string(x - a->rbegin()) + (*y > *x ? "+" : "-");
}

}  // namespace

std::vector<Point> Neighbours(const Space& space, const Point& point) {
  std::vector<Point> neighbours;
  for (size_t knob = 0; knob < point.size(); ++knob) {
    const std::vector<Value>& values = space.knobs[knob].values;
    const Value& here = values[point[knob]];
    std::multimap<double, size_t> by_distance;
    for (size_t i = 0; i < values.size(); ++i) {
      if (i != point[knob]) by_distance.emplace(Distance(here, values[i]), i);
    }
    std::set<std::string> taken;
    for (const auto& [distance, i] : by_distance) {
      const std::string direction = Direction(here, values[i]);
      Point moved = point;
      moved[knob] = i;
      if (taken.contains(direction) || !space.Admits(moved)) continue;
      taken.insert(direction);
      neighbours.push_back(std::move(moved));
    }
  }
  return neighbours;
}

std::optional<Point> Descent::Propose(const IsFresh& is_fresh) {
  const auto seed_point = std::ranges::find_if(space_.seeds, is_fresh);
  if (seed_point != space_.seeds.end()) return *seed_point;
  for (; !frontier_.empty(); frontier_.erase(frontier_.begin())) {
    std::vector<Point> choices = Neighbours(space_, frontier_.begin()->second);
    std::erase_if(choices, std::not_fn(is_fresh));
    if (!choices.empty()) return choices[random_() % choices.size()];
  }
  return rest_.Propose(is_fresh);
}

}  // namespace tiletune
