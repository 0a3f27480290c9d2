#include "tuner/search/hints.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/error.h"

namespace tiletune {
namespace {

constexpr size_t kMostHints = 4;
// In doublings of an extent.
constexpr double kFarthest = 6;

double Unlikeness(const Task& task, const Record& record) {
  const Workload& ours = task.workload;
  const Workload theirs = ParseWorkloads(record.workload).front();
  const Device& device = task.device;
  if (record.isa != device.target.isa.name || theirs.operation != ours.operation) return HUGE_VAL;
  return Distance(Factors{ours.m, ours.n, ours.k}, Factors{theirs.m, theirs.n, theirs.k}) +
         (theirs.layout != ours.layout ? 2 : 0) +
         (record.fingerprint != device.fingerprint ? 2 : 0) +
         (record.threads != device.target.threads ? 1 : 0) + (record.cache != task.cache ? 1 : 0);
}

// A register tile carries over from shape to shape better than a block does, so it comes first.
Point Adapt(const Space& space, const Config& config) {
  Point point = space.landmarks.front();
  for (size_t i = 0; i < point.size(); ++i) {
    const Value* wanted = Find(config, space.knobs[i].name);
    if (wanted == nullptr) continue;
    const auto* factors = std::get_if<Factors>(wanted);
    const Value innermost = factors != nullptr ? Value(Factors{factors->back()}) : *wanted;
    const std::vector<Value>& values = space.knobs[i].values;
    point[i] = std::ranges::min_element(values, {},
                                        [&](const Value& value) {
                                          return std::pair(Distance(value, innermost),
                                                           Distance(value, *wanted));
                                        }) -
               values.begin();
  }
  return point;
}

}  // namespace

std::vector<Point> FindHints(const Log& log, const Task& task, const Space& space) {
  std::multimap<double, Config> by_likeness;
  const std::string own_id = task.Id();
  for (const Record& record : log.Winners(std::nullopt)) try {
      const double unlikeness = Unlikeness(task, record);
      if (record.task_id != own_id && unlikeness <= kFarthest)
        by_likeness.emplace(unlikeness, ParseConfig(record.config));
    } catch (const InputError&) {
      continue;  // A later version may have logged workloads that this one cannot read.
    }
  std::vector<Point> hints;
  for (auto next = by_likeness.begin(); next != by_likeness.end() && hints.size() < kMostHints;
       ++next) {
    const Point point = Adapt(space, next->second);
    if (space.Admits(point) && std::ranges::count(hints, point) == 0) hints.push_back(point);
  }
  return hints;
}

}  // namespace tiletune
