#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "kernels/workload/workload.h"
#include "tuner/cli/arguments.h"

namespace tiletune {

struct NamedWorkload {
  // From a CSV file's `name` column; otherwise empty.
  std::string name;
  Workload workload;
  // How often it runs: its `count` column, added up over the rows that repeat it.
  double count = 1;
};

// Each argument is a workload or a CSV file. All are read before any is used. Throws InputError.
std::vector<NamedWorkload> ReadNamedWorkloads(std::span<const std::string> arguments);

// Each only once, whatever its names.
std::vector<Workload> Distinct(std::span<const NamedWorkload> entries);
std::vector<Workload> ReadWorkloads(std::span<const std::string> arguments);

// How often each runs, under any name, by its spelling.
std::map<std::string, double> CountWorkloads(std::span<const NamedWorkload> entries);

// In their own order. The shards of a list are the same in whatever order it is written, and each
// has its share of the large workloads.
std::vector<Workload> TakeShard(std::vector<Workload> workloads, Shard shard);

Workload ReadOneWorkload(std::span<const std::string> arguments, std::string_view command);

}  // namespace tiletune
