#pragma once

#include "tuner/api/json.h"
#include "tuner/api/workload_list.h"
#include "tuner/search/tuning.h"

namespace tiletune::api {

struct TuneOptions : SpaceOptions {
  bool any_m = false;
  std::optional<int64_t> trials;
  // For each workload, and for all of them.
  std::optional<double> seconds;
  std::optional<double> total_seconds;
  // Whether searches that share that time stop when their gains do.
  bool may_end_early = false;
  std::string strategy;
  int64_t seed = 0;
  std::optional<int> jobs;
  Shard shard;
  bool check_only = false;
  bool remeasure = false;
  bool imported = false;
};

struct TuneRow {
  Task task;
  SearchResult search;
  double wall_seconds = 0;
  // Otherwise `any_m` has added it.
  bool is_named = true;
};

struct TuneResult {
  std::vector<TuneRow> rows;
  // Why a search or a device did not do what was asked. The observer has heard each.
  std::vector<std::string> failures;

  // What was tuned, where, and from which models.
  std::vector<Workload> workloads;
  std::vector<Device> devices;
  std::vector<std::string> models;
};

// Searches for the fastest correct kernels, and logs every trial.
TuneResult Tune(const TuneOptions& options, const Context& context);

// The same for a list that has been read, which takes the place of the options' own. It adds to the
// result.
void TuneList(TuneOptions options, WorkloadList list, const Context& context, TuneResult& result);

// Such as "12 trials, best 1.20 ms (98.1 GFLOP/s), about 3 s left".
std::string Describe(const SearchStatus& status);

Json ToJson(const TuneRow& tuned);
Json ToJson(const TuneOptions& options, const TuneResult& result);

}  // namespace tiletune::api
