#include "tuner/fleet/features.h"

#include <algorithm>
#include <array>

#include "common/text.h"
#include "tuner/fleet/arm_cores.h"

namespace tiletune {
namespace {

struct Feature {
  std::string_view arch;
  const char* name;
  const char* in_cpuinfo;
  // In AT_HWCAP, or from 64 on in AT_HWCAP2.
  int bit = -1;
};

constexpr std::array kFeatures = std::to_array<Feature>({
    {"x86_64", "sse4.2", "sse4_2"},
    {"x86_64", "avx2", "avx2"},
    {"x86_64", "fma", "fma"},
    {"x86_64", "f16c", "f16c"},
    {"x86_64", "avxvnni", "avx_vnni"},
    {"x86_64", "avx512f", "avx512f"},
    {"x86_64", "avx512bw", "avx512bw"},
    {"x86_64", "avx512dq", "avx512dq"},
    {"x86_64", "avx512vl", "avx512vl"},
    {"x86_64", "avx512vnni", "avx512_vnni"},
    {"x86_64", "avx512fp16", "avx512_fp16"},
    {"aarch64", "fullfp16", "asimdhp", 10},
    {"aarch64", "dotprod", "asimddp", 20},
    {"aarch64", "sve", "sve", 22},
    {"aarch64", "sve2", "sve2", 64 + 1},
    {"aarch64", "i8mm", "i8mm", 64 + 13},
    {"aarch64", "bf16", "bf16", 64 + 14},
    {"armv7", "neon", "neon", 12},
    {"armv7", "vfp4", "vfpv4", 16},
});

bool IsAdvertised(const Feature& feature, const DeviceFacts& facts, const CpuFiles& files) {
  // These are the worker's own, where the files may be an emulator's host's or a 64-bit kernel's.
  if (feature.bit >= 0 && facts.hwcap != 0) {
    return ((feature.bit < 64 ? facts.hwcap : facts.hwcap2) >> feature.bit % 64 & 1) != 0;
  }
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
      features.insert(feature.name);
  }
  return features;
}

std::optional<int> HwcapBit(std::string_view arch, std::string_view name) {
  for (const Feature& feature : kFeatures) {
    if (feature.arch == arch && feature.name == name && feature.bit >= 0) return feature.bit;
  }
  return std::nullopt;
}

}  // namespace tiletune
