#pragma once

#include "kernels/space/overrides.h"
#include "tuner/api/context.h"
#include "tuner/api/options.h"
#include "tuner/log/log.h"

namespace tiletune::api {

struct NamedWorkload {
  // From a CSV file's `name` column; otherwise empty.
  std::string name;
  Workload workload;
  // How often it runs: its `count` column, added up over the rows that repeat it.
  double count = 1;
  // Whether only a model has asked for it.
  bool is_layer = false;
  // These two are as a ModelWorkload has them.
  std::optional<Workload> lead;
  bool is_extra = false;
};

struct WorkloadList {
  std::vector<NamedWorkload> entries;
  // The models that it is from.
  std::vector<std::string> models;
  // The files that hold their weights, and those that kernels' files lead to.
  std::vector<std::filesystem::path> external_data;
  // The one that was asked for, or else the one that suits.
  std::string cache;
  // From its models, and from the rows of its CSV files that have names.
  std::vector<LayerList> layer_lists;

  // Each only once, whatever its names.
  std::vector<Workload> Distinct() const;
};

// All are read before any is used. Models may have nothing to tune. Throws InputError.
WorkloadList ReadWorkloadsOrNone(const WorkloadOptions& options, const Context& context);

// The same, but what is named must come to some workload. It also settles the options' cache mode.
WorkloadList ReadWorkloads(WorkloadOptions& options, const Context& context);

// The same, for a job that takes one.
WorkloadList ReadOneWorkload(WorkloadOptions& options, std::string_view job,
                             const Context& context);

// Throws InputError.
Overrides ParseOverrides(const SpaceOptions& options);

// In their own order. The shards of a list are the same in whatever order it is written, and each
// has its share of the large workloads.
std::vector<Workload> TakeShard(std::vector<Workload> workloads, Shard shard);

}  // namespace tiletune::api
