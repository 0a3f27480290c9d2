// What raw facts say about a machine's cores.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tuner/fleet/facts.h"

namespace tiletune {

// The cores of one type and one top clock.
struct Cluster {
  // "big", "mid", "mid2" and so on, or "little". It stays the same when other cores go offline.
  std::string name;
  std::vector<int> cpus;
  std::string core;
  // These four are 0 where the system does not say.
  int64_t max_khz = 0;
  int64_t l1_bytes = 0;
  int64_t l2_bytes_per_core = 0;
  int64_t l3_bytes = 0;
  // A guess at one core's speed, which means something only beside another cluster's.
  double speed = 1;
  std::optional<double> celsius;
};

struct Processor {
  std::string model;
  // With only the cores that can be used. Fastest first, and never empty.
  std::vector<Cluster> clusters;
  // Those that have no such core.
  std::vector<Cluster> idle_clusters;
  std::vector<int> offline;
  // Online, but outside the agent's cpuset or affinity.
  std::vector<int> forbidden;
  // Those that every core has, in LLVM's spelling.
  std::set<std::string> features;
  // Hardware threads that share their core with a lower-numbered one.
  std::set<int> second_threads;

  bool has_one_cluster() const { return clusters.size() + idle_clusters.size() == 1; }
  std::vector<int> Unusable() const {
    std::vector<int> cores = offline;
    cores.insert(cores.end(), forbidden.begin(), forbidden.end());
    return cores;
  }
};

// Throws InputError if the facts show no core that can be used.
Processor DescribeProcessor(const DeviceFacts& facts);

// Such as "cores 4-5 are offline", for those among `cores` that cannot be used, or else "".
std::string ExplainUnusable(const Processor& processor, std::span<const int> cores);

// The cores, and the other hardware threads that share them.
std::vector<int> WithSiblings(const DeviceFacts& facts, std::span<const int> cores);

// Of the sensors with this word in their name, or else of all.
std::optional<double> Hottest(const DeviceFacts& facts, std::string_view word);

}  // namespace tiletune
