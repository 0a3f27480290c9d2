#pragma once

#include "tuner/api/json.h"
#include "tuner/api/workload_list.h"
#include "tuner/search/hints.h"

namespace tiletune::api {

struct BestOptions : WorkloadOptions {
  bool nearest = false;
  // An older log to compare with, and the slowdown that is allowed: 0.05 for 5%.
  std::string baseline;
  std::optional<double> max_regression;

  double AllowedSlowdown() const { return max_regression.value_or(0.05); }
};

// A config for a workload that has no result on that device.
struct NearestConfig {
  Task task;
  Offer offer;
};

struct BestResult {
  std::vector<std::variant<Record, NearestConfig>> rows;
  // The workloads that have no row. The observer has heard why.
  std::vector<std::string> missing;
};

// The log's best results for these workloads, or for all. It needs no device. A config that this
// build has not compiled yet is compiled, to see whether its result is out of date.
BestResult Best(BestOptions options, const Context& context);

struct Change {
  Record before;
  Record now;
  // It is slower by more than is allowed, and so much that the two intervals are apart.
  bool is_regression = false;

  // 0.05 for 5% slower.
  double slowdown() const { return now.time.seconds / before.time.seconds - 1; }
};

struct BaselineResult {
  std::vector<Change> changes;
  std::vector<std::string> missing;
};

BaselineResult CompareWithBaseline(BestOptions options, const Context& context);

// With `nearest`, a row says whether it was measured.
Json ToJson(const std::variant<Record, NearestConfig>& row, bool nearest);
Json ToJson(const BestOptions& options, const BestResult& result);
Json ToJson(const Change& change);
Json ToJson(const BaselineResult& result);

// Throws InputError for cores that no machine in the log has: that is a mistake, and no missing
// result.
void CheckSelector(const DeviceOptions& options, const Log& log);

}  // namespace tiletune::api
