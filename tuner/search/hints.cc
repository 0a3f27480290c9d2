#include "tuner/search/hints.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/ops/registry.h"
#include "tuner/search/descent.h"

namespace tiletune {
namespace {

// From our own log, and from another tuner's.
constexpr size_t kMaxHints = 4;
// In doublings of an extent.
constexpr double kFarthest = 6;

double Unlikeness(const Task& task, const Record& record) {
  const Device& device = task.device;
  if (record.isa != device.target.isa.name) return HUGE_VAL;
  const std::optional<Workload> theirs = TryParseWorkload(record.workload);
  return (theirs ? task.workload->DistanceTo(**theirs) : HUGE_VAL) +
         (record.fingerprint != device.fingerprint ? 2 : 0) +
         (record.threads != device.target.threads ? 1 : 0) + (record.cache != task.cache ? 1 : 0);
}

std::multimap<double, const Record*> ByLikeness(const Task& task, std::span<const Record> records) {
  std::multimap<double, const Record*> ranked;
  for (const Record& record : records) ranked.emplace(Unlikeness(task, record), &record);
  return ranked;
}

// A register tile carries over from shape to shape better than a block does, so it comes first.
// A block that is not given is the default's.
Point Adapt(const Space& space, const Config& config) {
  Point point = space.seeds.front();
  for (size_t i = 0; i < point.size(); ++i) {
    const Value* given = Find(config, space.knobs[i].name);
    if (given == nullptr) continue;
    const std::vector<Value>& values = space.knobs[i].values;
    const auto* factors = std::get_if<Factors>(given);
    const Value innermost = factors != nullptr ? Value(Factors{factors->back()}) : *given;
    const auto unlikeness = [&, usual = values[point[i]]](const Value& value) {
      return std::tuple(Distance(value, innermost), Distance(value, *given),
                        Distance(value, usual));
    };
    point[i] = std::ranges::min_element(values, {}, unlikeness) - values.begin();
  }
  return point;
}

// The config as a point of the space, or else the admitted one beside it that should be fastest.
std::optional<Point> Fit(const Space& space, const Config& config) {
  const Point point = Adapt(space, config);
  if (space.Admits(point)) return point;
  const std::vector<Point> neighbours = Neighbours(space, point);
  if (neighbours.empty()) return std::nullopt;
  return std::ranges::min(neighbours, {},
                          [&](const Point& p) { return space.estimate(space.At(p)).cost; });
}

}  // namespace

std::vector<Point> FindHints(const Log& log, const Task& task, const Space& space) {
  std::vector<Point> hints;
  const auto take_some = [&](const std::vector<std::string>& configs) {
    const size_t most = hints.size() + kMaxHints;
    for (auto next = configs.begin(); next != configs.end() && hints.size() < most; ++next) {
      const std::optional<Point> point = Fit(space, ParseConfig(*next));
      if (point && std::ranges::count(hints, *point) == 0) hints.push_back(*point);
    }
  };
  std::vector<std::string> ours;
  const std::string own_id = task.Id();
  const std::vector<Record> winners = log.Winners(std::nullopt);
  for (const auto& [unlikeness, record] : ByLikeness(task, winners)) {
    if (record->task_id != own_id && unlikeness <= kFarthest) ours.push_back(record->config);
  }
  take_some(ours);
  take_some(log.ImportedTiles(task.workload));
  return hints;
}

Offer OfferNearest(const Task& task, std::span<const Record> records, const Space& space) {
  const Record& nearest = *ByLikeness(task, records).begin()->second;
  const Point point = Fit(space, ParseConfig(nearest.config)).value_or(space.seeds.front());
  return {Spell(space.At(point)), nearest.workload};
}

}  // namespace tiletune
