#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "kernels/ops/operation.h"
#include "tuner/cli/arguments.h"

namespace tiletune {

// Each of the workloads is a spelling, a CSV file or a model. All are read before any is used.
// Throws InputError.
std::vector<NamedWorkload> ReadNamedWorkloads(const Arguments& arguments);

// Each only once, whatever its names.
std::vector<Workload> Distinct(std::span<const NamedWorkload> entries);
std::vector<Workload> ReadWorkloads(const Arguments& arguments);

// How often each runs, under any name, by its spelling.
std::map<std::string, double> CountWorkloads(std::span<const NamedWorkload> entries);

// In their own order. The shards of a list are the same in whatever order it is written, and each
// has its share of the large workloads.
std::vector<Workload> TakeShard(std::vector<Workload> workloads, Shard shard);

Workload ReadOneWorkload(const Arguments& arguments, std::string_view command);

}  // namespace tiletune
