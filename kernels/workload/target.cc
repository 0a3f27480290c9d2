#include "kernels/workload/target.h"

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr std::array kIsas = {
    Isa{.name = "sse2", .arch = "x86_64", .lanes = 4, .registers = 16},
    Isa{.name = "sse4", .arch = "x86_64", .features = "sse4.2", .lanes = 4, .registers = 16},
    Isa{.name = "avx2",
        .arch = "x86_64",
        .features = "avx2,fma",
        .lanes = 8,
        .registers = 16,
        .has_fma = true},
    Isa{.name = "avx512",
        .arch = "x86_64",
        .features = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl",
        .lanes = 16,
        .registers = 32,
        .has_fma = true,
        .has_masks = true},
    Isa{.name = "neon",
        .arch = "aarch64",
        .features = "neon",
        .lanes = 4,
        .registers = 32,
        .has_fma = true,
        .multiplies_by_lane = true},
    // It has no vectors: each takes four of the 32 scalar registers.
    Isa{.name = "vfp", .arch = "armv7", .lanes = 4, .registers = 8, .pointer_bits = 32},
    Isa{.name = "neon",
        .arch = "armv7",
        .features = "neon",
        .lanes = 4,
        .registers = 16,
        .multiplies_by_lane = true,
        .flushes_denormals = true,
        .pointer_bits = 32},
    // Unlike VMLA, VFMA has no form that takes a lane.
    Isa{.name = "neonfma",
        .arch = "armv7",
        .features = "neon,vfp4",
        .lanes = 4,
        .registers = 16,
        .has_fma = true,
        .flushes_denormals = true,
        .pointer_bits = 32},
    Isa{.name = kVulkanIsa, .arch = "spirv", .lanes = 4},
};

}  // namespace

std::string Isa::Triple() const {
  return fmt::format("{}-unknown-linux-gnu{}", arch, arch == "armv7" ? "eabihf" : "");
}

std::vector<std::string> Isa::Features() const {
  return features.empty() ? std::vector<std::string>() : Split(features, ',');
}

int Isa::Level() const {
  const auto is_this = [&](const Isa& isa) { return isa.arch == arch && isa.name == name; };
  return static_cast<int>(std::ranges::find_if(kIsas, is_this) - &BaselineIsa(arch));
}

std::span<const Isa> KnownIsas() { return kIsas; }

const Isa& BaselineIsa(std::string_view arch) {
  const auto* const found = std::ranges::find(kIsas, arch, &Isa::arch);
  Require(found != kIsas.end(), "unknown architecture");
  return *found;
}

const Isa& FindIsa(std::string_view name, std::string_view arch) {
  std::string wanted = Normalize(name);
  std::erase(wanted, '-');
  const Isa* found = nullptr;
  std::vector<std::string> names;
  for (const Isa& isa : kIsas) {
    if (isa.name == wanted && (found == nullptr || isa.arch == arch)) found = &isa;
    if (std::ranges::count(names, isa.name) == 0) names.emplace_back(isa.name);
  }
  if (found != nullptr) return *found;
  throw InputError("unknown instruction set '{}'; use one of {}", name, Join(names, ", "));
}

}  // namespace tiletune
