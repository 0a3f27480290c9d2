// The features of a processor that kernels may need, and how Linux tells of each.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tiletune {

struct CpuFeature {
  std::string_view arch;
  // In LLVM's spelling.
  const char* name;
  const char* in_cpuinfo;
  // In AT_HWCAP, or from 64 on in AT_HWCAP2.
  int bit = -1;
};

inline constexpr std::array kCpuFeatures = std::to_array<CpuFeature>({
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

constexpr bool HasHwcap(int bit, uint64_t hwcap, uint64_t hwcap2) {
  return ((bit < 64 ? hwcap : hwcap2) >> bit % 64 & 1) != 0;
}

// Empty for a feature that has none.
constexpr std::optional<int> HwcapBit(std::string_view arch, std::string_view name) {
  for (const CpuFeature& feature : kCpuFeatures) {
    if (feature.arch == arch && feature.name == name && feature.bit >= 0) return feature.bit;
  }
  return std::nullopt;
}

}  // namespace tiletune
