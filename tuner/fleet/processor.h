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
  // "big", "mid", "mid2" and so on, or "little".
  std::string name;
  std::vector<int> cpus;
  std::string core;
  // These three are 0 where the system does not say.
  int64_t max_khz = 0;
  int64_t l1_bytes = 0;
  int64_t l2_bytes_per_core = 0;
};

struct Processor {
  std::string model;
  // Fastest first, and never empty.
  std::vector<Cluster> clusters;
  // Those that every core has, in LLVM's spelling.
  std::set<std::string> features;
  // Hardware threads that share their core with a lower-numbered one.
  std::set<int> second_threads;
};

// Throws InputError if the facts show no core.
Processor DescribeProcessor(const DeviceFacts& facts);

// The cores, and the other hardware threads that share them.
std::vector<int> WithSiblings(const DeviceFacts& facts, std::span<const int> cores);

// The kernel's notation: "0-3,6". Empty if it is malformed.
std::optional<std::vector<int>> ParseCoreList(std::string_view text);
std::string SpellCoreList(std::span<const int> cores);

}  // namespace tiletune
