#include "kernels/space/space.h"

#include <algorithm>
#include <cmath>

namespace tiletune {
namespace {

constexpr double kMaxSurveyed = 2e6;

}  // namespace

double Space::Product() const {
  double product = 1;
  for (const Knob& knob : knobs) product *= static_cast<double>(knob.values.size());
  return product;
}

Config Space::At(const Point& point) const {
  Config config;
  config.reserve(knobs.size());
  for (size_t i = 0; i < knobs.size(); ++i) {
    config.push_back({knobs[i].name, knobs[i].values[point[i]]});
  }
  return config;
}

Point Space::Nearest(const Config& config) const {
  Point point;
  for (const Knob& knob : knobs) {
    const Value* wanted = Find(config, knob.name);
    const auto distance = [&](const Value& value) {
      return wanted == nullptr || value == *wanted ? -1 : Distance(value, *wanted);
    };
    point.push_back(std::ranges::min_element(knob.values, {}, distance) - knob.values.begin());
  }
  return point;
}

Point Space::Random(std::mt19937_64& random) const {
  Point point;
  for (const Knob& knob : knobs) point.push_back(random() % knob.values.size());
  return point;
}

bool Space::Advance(Point& point) const {
  for (size_t i = knobs.size(); i-- > 0;) {
    if (++point[i] < knobs[i].values.size()) return true;
    point[i] = 0;
  }
  return false;
}

const Constraint* Space::Violation(const Config& config) const {
  for (const Constraint& constraint : constraints) {
    if (!constraint.holds(config)) return &constraint;
  }
  return nullptr;
}

double Space::Survey(const std::function<void(const Point&)>& visit) const {
  if (Product() <= kMaxSurveyed) {
    Point point(knobs.size());
    do visit(point);
    while (Advance(point));
    return 1;
  }
  std::mt19937_64 random(0);
  for (int i = 0; i < static_cast<int>(kMaxSurveyed); ++i) visit(Random(random));
  return kMaxSurveyed / Product();
}

Census TakeCensus(const Space& space) {
  Census census{.removed = std::vector<int64_t>(space.constraints.size())};
  const double share = space.Survey([&](const Point& point) {
    const Constraint* violated = space.Violation(space.At(point));
    ++(violated == nullptr ? census.size : census.removed[violated - space.constraints.data()]);
  });
  const auto scale_up = [&](int64_t& count) {
    count = std::llround(static_cast<double>(count) / share);
  };
  scale_up(census.size);
  std::ranges::for_each(census.removed, scale_up);
  census.is_estimate = share < 1;
  return census;
}

}  // namespace tiletune
