#include "tuner/fleet/features.h"

#include <algorithm>

#include "common/arm_cores.h"
#include "common/features.h"
#include "common/text.h"

namespace tiletune {
namespace {

bool IsAdvertised(const Feature& feature, const DeviceFacts& facts, const CpuFiles& files) {
  // These are the worker's own, where the files may be an emulator's host's or a 64-bit kernel's.
  if (facts.arch != "x86_64" && facts.hwcap != 0)
    return feature.IsIn(std::array{facts.hwcap, facts.hwcap2});
  const std::vector<std::string> lists =
      files.Values(facts.arch == "x86_64" ? "flags" : "Features");
  return !lists.empty() && std::ranges::all_of(lists, [&](const std::string& list) {
    return std::ranges::count(Split(list, ' '), feature.in_cpuinfo) > 0;
  });
}

}  // namespace

std::set<std::string> CommonFeatures(const DeviceFacts& facts, const CpuFiles& files,
                                     std::span<const std::string> core_types) {
  std::set<std::string> features;
  if (facts.arch == "aarch64") {
    features.insert("neon");  // Linux requires it.
    // Some kernels advertise what the core that they booted on has, whatever the others lack.
    const auto is_doubtful = [](const std::string& type) {
      return type == kUnknownCore || IsEarlyCore(type);
    };
    if (std::ranges::any_of(core_types, is_doubtful)) return features;
  }
  for (const Feature& feature : kFeatures) {
    if (feature.arch == facts.arch && IsAdvertised(feature, facts, files))
      features.emplace(feature.name);
  }
  return features;
}

}  // namespace tiletune
