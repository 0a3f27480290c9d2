#include "tuner/fleet/processor.h"

#include <algorithm>
#include <tuple>

#include "common/arm_cores.h"
#include "common/core_list.h"
#include "common/error.h"
#include "common/text.h"
#include "tuner/fleet/cpu_files.h"
#include "tuner/fleet/features.h"

namespace tiletune {
namespace {

bool Has(std::span<const int> cores, int core) { return std::ranges::count(cores, core) > 0; }

// Returns the others. A container may show another set of cores than the one that it is given.
std::vector<int> SetAsideUnusable(const DeviceFacts& facts, const CpuFiles& files,
                                  Processor& processor) {
  const std::vector<int>& allowed = facts.allowed_cores;
  const std::vector<int> online = files.Cores("online");
  std::vector<int> usable;
  for (const int core : files.Cores("present")) {
    const bool is_online = online.empty() || Has(online, core);
    const bool is_allowed = allowed.empty() || Has(allowed, core);
    (!is_online ? processor.offline : (is_allowed ? usable : processor.forbidden)).push_back(core);
  }
  if (!usable.empty()) return usable;
  processor.offline = processor.forbidden = {};
  return allowed;
}

Cluster ClusterOfOne(const CpuFiles& files, int core) {
  const CpuFiles::Cache l1 = files.DataCache(core, 1);
  const CpuFiles::Cache l2 = files.DataCache(core, 2);
  return {.cpus = {core},
          .core = files.Type(core),
          .max_khz = files.MaxKhz(core),
          .l1_bytes = l1.bytes / l1.sharers,
          .l2_bytes_per_core = l2.bytes / l2.sharers,
          .l3_bytes = files.DataCache(core, 3).bytes};
}

// Cores that cannot be used count too, as far as their type is known, so that a little cluster is
// not called big while the big one sleeps.
std::vector<Cluster> GroupCores(const CpuFiles& files, std::span<const int> usable) {
  std::vector<Cluster> cores;
  for (const int core : usable) cores.push_back(ClusterOfOne(files, core));
  const bool types_are_hidden = !cores.empty() && cores[0].core == kUnknownCore;
  for (const int core : files.Cores("present")) {
    if (Has(usable, core)) continue;
    const Cluster own = ClusterOfOne(files, core);
    if (own.core != kUnknownCore || (types_are_hidden && own.max_khz > 0)) cores.push_back(own);
  }
  // A core that is asleep hides its clock, and joins the first cluster of its type.
  std::ranges::stable_partition(cores, [](const Cluster& own) { return own.max_khz > 0; });

  std::vector<Cluster> clusters;
  for (const Cluster& own : cores) {
    const auto like = std::ranges::find_if(clusters, [&](const Cluster& cluster) {
      return cluster.core == own.core && (cluster.max_khz == own.max_khz || own.max_khz == 0);
    });
    if (like == clusters.end()) {
      clusters.push_back(own);
    } else {
      like->cpus.insert(std::ranges::upper_bound(like->cpus, own.cpus[0]), own.cpus[0]);
    }
  }
  return clusters;
}

// By the scheduler's rating where it has one for each, and otherwise by the clock and the type.
void RankAndName(const CpuFiles& files, std::vector<Cluster>& clusters) {
  const auto capacity = [&](const Cluster& cluster) { return files.Capacity(cluster.cpus[0]); };
  // A kernel that has not been told gives every core the same.
  const bool is_rated =
      capacity(std::ranges::min(clusters, {}, capacity)) > 0 &&
      std::ranges::count(clusters, capacity(clusters[0]), capacity) < std::ssize(clusters);
  const bool are_known = std::ranges::all_of(
      clusters, [](const Cluster& cluster) { return WorkPerClock(cluster.core).has_value(); });
  for (Cluster& cluster : clusters) {
    const double khz = cluster.max_khz > 0 ? static_cast<double>(cluster.max_khz) : 2e6;
    const double per_clock =
        are_known ? *WorkPerClock(cluster.core) : (IsInOrderCore(cluster.core) ? 1 : 2);
    cluster.speed = is_rated ? static_cast<double>(capacity(cluster)) : khz * per_clock;
  }
  std::ranges::stable_sort(clusters, std::greater(), [](const Cluster& cluster) {
    return std::tuple(!IsInOrderCore(cluster.core), cluster.speed, cluster.max_khz);
  });
  for (size_t i = 0; i < clusters.size(); ++i) {
    clusters[i].name = i == 1 ? "mid" : fmt::format("mid{}", i);
  }
  clusters.back().name = "little";
  clusters.front().name = "big";
}

std::string ModelName(const DeviceFacts& facts, const CpuFiles& files, const Cluster& fastest) {
  // An emulator shows its host's model name.
  const bool is_pc = facts.arch == "x86_64";
  for (const std::string& name :
       {facts.File("/proc/device-tree/model"), files.Value("Model"), facts.soc,
        files.Value("Hardware"), is_pc ? files.Value("model name") : fastest.core}) {
    if (!name.empty() && name != kUnknownCore) return name;
  }
  return facts.arch;
}

}  // namespace

Processor DescribeProcessor(const DeviceFacts& facts) {
  const CpuFiles files(facts);
  Processor processor;
  const std::vector<int> usable = SetAsideUnusable(facts, files, processor);
  if (usable.empty()) throw InputError("the device's facts show no core; take a new snapshot");
  std::vector<Cluster> all = GroupCores(files, usable);
  RankAndName(files, all);
  processor.model = ModelName(facts, files, all.front());

  std::vector<std::string> types;
  for (const Cluster& whole : all) {
    types.push_back(whole.core);
    Cluster cluster = whole;
    cluster.celsius = Hottest(facts, cluster.name);
    std::erase_if(cluster.cpus, [&](int core) { return !Has(usable, core); });
    cluster.cpus.empty() ? processor.idle_clusters.push_back(whole)
                         : processor.clusters.push_back(cluster);
  }
  processor.features = CommonFeatures(facts, files, types);
  for (const int core : usable) {
    const std::vector<int> siblings = files.Siblings(core);
    if (!siblings.empty() && siblings.front() != core) processor.second_threads.insert(core);
  }
  return processor;
}

std::string ExplainUnusable(const Processor& processor, std::span<const int> cores) {
  std::vector<std::string> parts;
  const auto add = [&](std::vector<int> unusable, std::string_view why) {
    std::erase_if(unusable, [&](int core) { return !Has(cores, core); });
    if (unusable.empty()) return;
    const bool is_one = unusable.size() == 1;
    parts.push_back(fmt::format("{} {} {} {}", is_one ? "core" : "cores", SpellCoreList(unusable),
                                is_one ? "is" : "are", why));
  };
  add(processor.offline, "offline");
  add(processor.forbidden, "outside the agent's cpuset");
  return Join(parts, ", and ");
}

std::vector<int> WithSiblings(const DeviceFacts& facts, std::span<const int> cores) {
  const CpuFiles files(facts);
  std::set<int> all(cores.begin(), cores.end());
  for (const int core : cores) {
    for (const int sibling : files.Siblings(core)) all.insert(sibling);
  }
  return {all.begin(), all.end()};
}

std::optional<double> Hottest(const DeviceFacts& facts, std::string_view word) {
  std::optional<double> named;
  std::optional<double> any;
  for (const auto& [sensor, celsius] : facts.celsius) {
    any = std::max(any, std::optional(celsius));
    if (Lowercase(sensor).find(word) != std::string::npos)
      named = std::max(named, std::optional(celsius));
  }
  return named ? named : any;
}

}  // namespace tiletune
