#pragma once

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

  bool operator==(const NamedWorkload&) const = default;
};

// Each argument is a workload or a CSV file. All are read before any is used. Throws InputError.
std::vector<NamedWorkload> ReadNamedWorkloads(std::span<const std::string> arguments);

// Each only once, whatever its names.
std::vector<Workload> ReadWorkloads(std::span<const std::string> arguments);

// In their own order. The shards of a list are the same in whatever order it is written, and each
// has its share of the large workloads.
std::vector<Workload> TakeShard(std::vector<Workload> workloads, Shard shard);

Workload ReadOneWorkload(std::span<const std::string> arguments, std::string_view command);

}  // namespace tiletune
