#include "tuner/search/bayes.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

namespace tiletune {
namespace {

constexpr size_t kOpeningTrials = 3;
// A proposal must take far less time than a trial, so the model has only these: the best, and a
// sample of the rest.
constexpr size_t kMaxSamples = 128;
// With more, the weights have settled, and a step is dear.
constexpr size_t kFewSamples = 60;
constexpr int kEarlyFitSteps = 4;
// Every other proposal aims to beat the best by so many deviations, which makes it explore.
constexpr double kBoldMargin = 0.5;

constexpr size_t kLeaders = 3;
constexpr int kMutants = 100;
constexpr int kRandomPoints = 200;
constexpr int kClimbs = 3;
constexpr size_t kClimbers = 2;
constexpr size_t kMaxStepsOfKnob = 16;

double ExpectedImprovement(const Prediction& p, double goal) {
  const double z = (p.mean - goal) / p.deviation;
  const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return p.deviation * (density + z * std::erfc(-z / std::numbers::sqrt2) / 2);
}

}  // namespace

Bayes::Bayes(const Space& space, uint64_t seed, std::vector<Point> hints)
    : space_(space),
      random_(seed),
      opening_(std::move(hints)),
      features_(space),
      model_(features_.kinds()),
      rest_(space, seed) {
  opening_.insert(opening_.end(), space.seeds.begin(), space.seeds.end());
}

std::optional<Point> Bayes::Propose(const IsFresh& is_fresh) {
  const auto opening = std::ranges::find_if(opening_, is_fresh);
  if (opening != opening_.end()) return *opening;
  const Ranking trials = Sample();
  const bool has_success = !trials.empty() && trials.front().first < HUGE_VAL;
  if (!has_success || trials.size() < kOpeningTrials) {
    if (std::optional<Point> point = rest_.Propose(is_fresh)) return point;
  }
  // Where nearly all configs are ruled out, random draws find none, but the default's neighbours
  // may.
  if (trials.empty() || features_.kinds().empty()) return std::nullopt;
  is_bold_ = !is_bold_;
  const double goal = Fit(trials) + (is_bold_ ? kBoldMargin : 0);
  const std::optional<Point> point = Climb(trials, goal, is_fresh);
  return point ? point : rest_.Propose(is_fresh);
}

Bayes::Ranking Bayes::Sample() {
  Ranking trials;
  for (const auto& [point, cost] : costs_) trials.emplace_back(cost, point);
  std::ranges::sort(trials);
  if (trials.size() <= kMaxSamples) return trials;
  for (size_t i = kMaxSamples / 2; i < kMaxSamples; ++i)
    std::swap(trials[i], trials[i + random_() % (trials.size() - i)]);
  trials.resize(kMaxSamples);
  std::ranges::sort(trials);
  return trials;
}

// The target is speed, in which the differences among slow configs hardly count. A config that
// failed may lie beside the best, so it counts only as a slow one.
double Bayes::Fit(const Ranking& trials) {
  const auto worked =
      std::ranges::count_if(trials, [](const auto& t) { return t.first < HUGE_VAL; });
  const double slow = trials[worked * 3 / 4].first;
  std::vector<Features> samples;
  std::vector<double> targets;
  for (const auto& [cost, point] : trials) {
    samples.push_back(features_.Of(point));
    targets.push_back(worked == 0 ? 1 : trials.front().first / (cost < HUGE_VAL ? cost : slow));
  }
  const auto count = static_cast<double>(targets.size());
  const double mean = std::reduce(targets.begin(), targets.end()) / count;
  double variance = 1e-12;
  for (const double target : targets) variance += (target - mean) * (target - mean) / count;
  for (double& target : targets) target = (target - mean) / std::sqrt(variance);
  model_.Fit(samples, targets, trials.size() > kFewSamples ? 1 : kEarlyFitSteps);
  return targets.front();
}

std::optional<Point> Bayes::Climb(const Ranking& trials, double goal, const IsFresh& is_fresh) {
  std::vector<Point> points;
  const size_t leaders = std::min(kLeaders, trials.size());
  for (size_t i = 0; i < leaders; ++i) AddSteps(trials[i].second, points);
  for (int i = 0; i < kMutants; ++i) points.push_back(Mutated(trials[random_() % leaders].second));
  for (int i = 0; i < kRandomPoints; ++i) points.push_back(space_.Random(random_));

  std::set<Point> seen;
  std::multimap<double, Point, std::greater<>> ranked;
  for (int climb = 0; climb <= kClimbs; ++climb) {
    std::erase_if(points, [&](const Point& p) { return !seen.insert(p).second || !is_fresh(p); });
    if (points.empty()) break;
    std::vector<Features> samples;
    for (const Point& point : points) samples.push_back(features_.Of(point));
    for (size_t i = 0; const Prediction& prediction : model_.Predict(samples))
      ranked.emplace(ExpectedImprovement(prediction, goal), std::move(points[i++]));
    points.clear();
    auto climber = ranked.begin();
    for (size_t i = 0; i < kClimbers && climber != ranked.end(); ++i)
      AddSteps(climber++->second, points);
  }
  return ranked.empty() ? std::nullopt : std::optional(ranked.begin()->second);
}

// Each knob's other values, or of many, the next two and a sample.
void Bayes::AddSteps(const Point& from, std::vector<Point>& points) {
  for (size_t knob = 0; knob < from.size(); ++knob) {
    const size_t count = space_.knobs[knob].values.size();
    for (size_t step = 1; step < std::min(count, kMaxStepsOfKnob); ++step) {
      const size_t leap = count <= kMaxStepsOfKnob || step == 1 ? step
                          : step == 2                           ? count - 1
                                                                : random_() % count;
      points.emplace_back(from)[knob] = (from[knob] + leap) % count;
    }
  }
}

// Constraints often let knobs move only together.
Point Bayes::Mutated(Point point) {
  for (uint64_t changes = 2 + random_() % 3; changes > 0; --changes) {
    const size_t knob = random_() % point.size();
    point[knob] = random_() % space_.knobs[knob].values.size();
  }
  return point;
}

}  // namespace tiletune
