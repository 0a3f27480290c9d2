#include "kernels/workload/isa.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

struct Extension {
  std::string_view arch;
  std::string_view level;
  std::string_view name;
  std::string_view feature;
  bool Isa::* gives;

  bool Extends(const Isa& isa) const { return isa.arch == arch && isa.Level().name == level; }
};

// The more valuable come later.
constexpr std::array kExtensions = std::to_array<Extension>({
    {"x86_64", "avx2", "f16c", "f16c", &Isa::converts_halves},
    {"x86_64", "avx2", "vnni", "avxvnni", &Isa::has_dot},
    {"x86_64", "avx512", "vnni", "avx512vnni", &Isa::has_dot},
    {"aarch64", "neon", "fp16", "fullfp16", &Isa::multiplies_halves},
    {"aarch64", "neon", "dotprod", "dotprod", &Isa::has_dot},
    {"aarch64", "neon", "i8mm", "i8mm", &Isa::has_matrix_dot},
    {"spirv", kVulkanIsa, "fp16", "shaderFloat16", &Isa::multiplies_halves},
    {"spirv", kVulkanIsa, "dot", "shaderIntegerDotProduct", &Isa::has_dot},
});

bool Serves(const Extension& extension, const DType& dtype) {
  if (extension.gives == &Isa::converts_halves) return dtype.weight == Element::kF16;
  if (extension.gives == &Isa::multiplies_halves) return dtype.sum == Element::kF16;
  return dtype.is_integer();
}

Isa ExtendWith(const Isa& level, const std::function<bool(const Extension&)>& is_wanted) {
  Isa isa = level;
  for (const Extension& extension : kExtensions) {
    if (!extension.Extends(level) || !is_wanted(extension)) continue;
    // Its kernels use the plain dot product too.
    if (extension.gives == &Isa::has_matrix_dot && !isa.has_dot) continue;
    isa.name += fmt::format("+{}", extension.name);
    isa.features += fmt::format("{}{}", isa.features.empty() ? "" : ",", extension.feature);
    isa.*extension.gives = true;
  }
  return isa;
}

const Isa* FindLevel(std::string_view name, std::string_view arch) {
  const Isa* found = nullptr;
  for (const Isa& level : KnownLevels()) {
    if (level.name == name && (found == nullptr || level.arch == arch)) found = &level;
  }
  return found;
}

// An extension's feature, such as "avx512vnni", stands for its level too.
std::vector<std::string> SplitName(std::string_view name) {
  std::string plain = Normalize(name);
  std::erase_if(plain, [](char c) { return c == '-' || c == '_'; });
  std::vector<std::string> parts = Split(plain, '+');
  for (const Extension& extension : kExtensions) {
    if (parts[0] != extension.feature) continue;
    parts[0] = extension.level;
    parts.emplace_back(extension.name);
  }
  if (std::ranges::count(parts, "i8mm") > 0) parts.emplace_back("dotprod");
  return parts;
}

std::string ListIsas() {
  std::vector<std::string> levels;
  for (const Isa& level : KnownLevels()) {
    if (std::ranges::count(levels, level.name) == 0) levels.push_back(level.name);
  }
  std::vector<std::string> extended;
  for (const Extension& extension : kExtensions)
    extended.push_back(fmt::format("{}+{}", extension.level, extension.name));
  return fmt::format("{}, or with extensions {}", Join(levels, ", "), Join(extended, ", "));
}

}  // namespace

std::string Isa::Triple() const {
  return fmt::format("{}-unknown-linux-gnu{}", arch, arch == "armv7" ? "eabihf" : "");
}

std::vector<std::string> Isa::Features() const {
  return features.empty() ? std::vector<std::string>() : Split(features, ',');
}

bool Isa::Has(std::string_view feature) const {
  return std::ranges::count(Features(), feature) > 0;
}

const Isa& Isa::Level() const {
  const Isa* const level = FindLevel(std::string_view(name).substr(0, name.find('+')), arch);
  Require(level != nullptr, "an instruction set has no level");
  return *level;
}

int Isa::Rank() const {
  auto rank = static_cast<int>(&Level() - &BaselineIsa(arch));
  for (const Extension& extension : std::views::reverse(kExtensions))
    rank = 2 * rank + (extension.Extends(*this) && this->*extension.gives ? 1 : 0);
  return rank;
}

std::span<const Isa> KnownLevels() {
  static const std::array kLevels = {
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
          .has_masks = true,
          .converts_halves = true},
      Isa{.name = "neon",
          .arch = "aarch64",
          .features = "neon",
          .lanes = 4,
          .registers = 32,
          .has_fma = true,
          .multiplies_by_lane = true,
          .converts_halves = true},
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
          .pointer_bits = 32,
          .converts_halves = true},
      Isa{.name = std::string(kVulkanIsa), .arch = "spirv", .lanes = 4, .converts_halves = true},
  };
  return kLevels;
}

const Isa& BaselineIsa(std::string_view arch) {
  const auto found = std::ranges::find(KnownLevels(), arch, &Isa::arch);
  Require(found != KnownLevels().end(), "unknown architecture");
  return *found;
}

Isa FindIsa(std::string_view name, std::string_view arch) {
  const std::vector<std::string> parts = SplitName(name);
  std::set<std::string_view> unmet(parts.begin() + 1, parts.end());
  if (const Isa* level = FindLevel(parts[0], parts.size() > 1 ? "" : arch)) {
    Isa isa = ExtendWith(*level, [&](const Extension& e) { return unmet.erase(e.name) > 0; });
    if (unmet.empty()) return isa;
  }
  throw InputError("unknown instruction set '{}'; use one of {}", name, ListIsas());
}

Isa Extend(const Isa& level, const std::function<bool(std::string_view)>& is_had) {
  return ExtendWith(level, [&](const Extension& e) { return is_had(e.feature); });
}

Isa Narrow(const Isa& isa, const DType& dtype) {
  return ExtendWith(isa.Level(),
                    [&](const Extension& e) { return isa.*e.gives && Serves(e, dtype); });
}

}  // namespace tiletune
