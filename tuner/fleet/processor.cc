#include "tuner/fleet/processor.h"

#include <sched.h>

#include <algorithm>
#include <tuple>

#include "common/error.h"
#include "common/text.h"
#include "tuner/fleet/arm_cores.h"

namespace tiletune {
namespace {

using Fields = std::map<std::string, std::string>;

// /proc/cpuinfo by core, and under kAnyCore the last value of each field.
using CpuInfo = std::map<int, Fields>;
constexpr int kAnyCore = -1;

CpuInfo ParseCpuInfo(const std::string& text) {
  CpuInfo info;
  int core = kAnyCore;
  for (const std::string& line : Split(text, '\n')) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    const std::string key(Trim(line.substr(0, colon)));
    const std::string value(Trim(line.substr(colon + 1)));
    if (key == "processor") core = static_cast<int>(ParseInteger(value).value_or(kAnyCore));
    info[core][key] = info[kAnyCore][key] = value;
  }
  return info;
}

// An offline core has no entry, and is taken to be like the one before it. Old kernels give one
// entry, at the end, for all.
std::string Field(const CpuInfo& info, int core, const std::string& key) {
  for (auto entry = std::make_reverse_iterator(info.upper_bound(core)); entry != info.rend();
       ++entry) {
    if (entry->second.contains(key)) return entry->second.at(key);
  }
  return "";
}

std::string CoreFile(const DeviceFacts& facts, int core, const std::string& name) {
  return facts.File(fmt::format("/sys/devices/system/cpu/cpu{}/{}", core, name));
}

std::vector<int> CoresIn(const std::string& text) {
  return ParseCoreList(text).value_or(std::vector<int>());
}

std::optional<int64_t> ParseHex(std::string_view text) {
  return text.starts_with("0x") ? ParseInteger(text.substr(2), 16) : std::nullopt;
}

std::string CoreName(const DeviceFacts& facts, const CpuInfo& info, int core) {
  if (const auto midr = ParseHex(CoreFile(facts, core, "regs/identification/midr_el1"))) {
    return ArmCoreName(*midr >> 24 & 0xff, *midr >> 4 & 0xfff);
  }
  const auto implementer = ParseHex(Field(info, core, "CPU implementer"));
  const auto part = ParseHex(Field(info, core, "CPU part"));
  if (implementer && part) return ArmCoreName(*implementer & 0xff, *part & 0xfff);
  // A virtual machine's model name may be the same for several generations.
  const std::string family = Field(info, core, "cpu family");
  if (family.empty()) return "unknown";
  return fmt::format("{} (family {}, model {})", Field(info, core, "model name"), family,
                     Field(info, core, "model"));
}

// One core's share of its data cache at this level, or 0.
int64_t CacheBytes(const DeviceFacts& facts, int core, int level) {
  for (int index = 0; index < 8; ++index) {
    const auto file = [&](const char* name) {
      return CoreFile(facts, core, fmt::format("cache/index{}/{}", index, name));
    };
    const std::string size = file("size");
    if (ParseInteger(file("level")) != level || file("type") == "Instruction") continue;
    const int64_t kib = ParseInteger(size.substr(0, size.find('K'))).value_or(0);
    const int64_t threads =
        std::ssize(CoresIn(CoreFile(facts, core, "topology/thread_siblings_list")));
    const int64_t sharers =
        std::ssize(CoresIn(file("shared_cpu_list"))) / std::max<int64_t>(threads, 1);
    return std::clamp<int64_t>(kib, 0, 1 << 20) * 1024 / std::max<int64_t>(sharers, 1);
  }
  return 0;
}

std::vector<int> UsableCores(const DeviceFacts& facts, const CpuInfo& info) {
  if (!facts.allowed_cores.empty()) return facts.allowed_cores;
  std::vector<int> cores = CoresIn(facts.File("/sys/devices/system/cpu/present"));
  if (!cores.empty()) return cores;
  for (const auto& [core, fields] : info) {
    if (core >= 0) cores.push_back(core);
  }
  return cores;
}

std::vector<Cluster> FindClusters(const DeviceFacts& facts, const CpuInfo& info) {
  std::vector<Cluster> clusters;
  for (const int core : UsableCores(facts, info)) {
    Cluster own{
        .core = CoreName(facts, info, core),
        .max_khz = ParseInteger(CoreFile(facts, core, "cpufreq/cpuinfo_max_freq")).value_or(0),
        .l1_bytes = CacheBytes(facts, core, 1),
        .l2_bytes_per_core = CacheBytes(facts, core, 2)};
    // A core that is asleep hides its clock.
    auto like = std::ranges::find_if(clusters, [&](const Cluster& cluster) {
      return cluster.core == own.core && (cluster.max_khz == own.max_khz || own.max_khz == 0);
    });
    (like == clusters.end() ? clusters.emplace_back(own) : *like).cpus.push_back(core);
  }
  std::ranges::stable_sort(clusters, std::greater(), [](const Cluster& cluster) {
    return std::tuple(!IsInOrderCore(cluster.core), cluster.max_khz);
  });
  for (size_t i = 0; i < clusters.size(); ++i) {
    clusters[i].name = i == 1 ? "mid" : fmt::format("mid{}", i);
  }
  if (clusters.empty()) throw InputError("the device's facts show no core; take a new snapshot");
  clusters.back().name = "little";
  clusters.front().name = "big";
  return clusters;
}

std::set<std::string> FindFeatures(const DeviceFacts& facts, const CpuInfo& info) {
  if (facts.arch == "aarch64") return {"neon"};  // Linux on aarch64 requires it.
  std::set<std::string> features;
  for (const std::string& flag : Split(Field(info, kAnyCore, "flags"), ' ')) {
    features.insert(flag == "sse4_2" ? "sse4.2" : flag);
  }
  return features;
}

std::string ModelName(const DeviceFacts& facts, const CpuInfo& info) {
  for (const std::string& name :
       {facts.File("/proc/device-tree/model"), Field(info, kAnyCore, "Model"), facts.soc,
        Field(info, kAnyCore, "Hardware"), Field(info, kAnyCore, "model name")}) {
    if (!name.empty()) return name;
  }
  return facts.arch;
}

}  // namespace

Processor DescribeProcessor(const DeviceFacts& facts) {
  const CpuInfo info = ParseCpuInfo(facts.File("/proc/cpuinfo"));
  Processor processor{ModelName(facts, info), FindClusters(facts, info), FindFeatures(facts, info)};
  for (const int core : UsableCores(facts, info)) {
    const auto siblings = CoresIn(CoreFile(facts, core, "topology/thread_siblings_list"));
    if (!siblings.empty() && siblings.front() != core) processor.second_threads.insert(core);
  }
  return processor;
}

std::vector<int> WithSiblings(const DeviceFacts& facts, std::span<const int> cores) {
  std::set<int> all(cores.begin(), cores.end());
  for (const int core : cores) {
    for (const int sibling : CoresIn(CoreFile(facts, core, "topology/thread_siblings_list")))
      all.insert(sibling);
  }
  return {all.begin(), all.end()};
}

std::optional<std::vector<int>> ParseCoreList(std::string_view text) {
  std::set<int> cores;
  for (const std::string& range : Split(text, ',')) {
    const std::vector<std::string> ends = Split(range, '-');
    const int64_t first = ParseInteger(ends.front()).value_or(-1);
    const int64_t last = ParseInteger(ends.back()).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last >= CPU_SETSIZE) return std::nullopt;
    for (int64_t core = first; core <= last; ++core) cores.insert(static_cast<int>(core));
  }
  return std::vector(cores.begin(), cores.end());
}

std::string SpellCoreList(std::span<const int> cores) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cores[first])
                                   : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return Join(ranges, ",");
}

}  // namespace tiletune
