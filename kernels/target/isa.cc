#include "kernels/target/isa.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "common/error.h"
#include "common/features.h"
#include "common/text.h"

namespace tiletune {
namespace {

bool Extends(const Feature& feature, const Isa& isa) {
  return feature.arch == isa.arch && feature.extension.level == isa.Level().name;
}

bool Serves(FeatureUse use, const DType& dtype) {
  if (dtype == kAnyDType) return true;
  switch (use) {
    case FeatureUse::kHalfWeights:
      return dtype.weight.element == Element::kF16 || dtype.weight.scale == Element::kF16;
    case FeatureUse::kHalfSums: return dtype.sum == Element::kF16;
    case FeatureUse::kIntegers: return dtype.is_integer() || dtype.quantises_data;
    case FeatureUse::kBfloat16: return dtype.is_bfloat16();
    case FeatureUse::kOuterProducts:
      return dtype.is_integer() || (dtype.data == dtype.weight.element &&
                                    dtype.sum == Element::kF32 && !dtype.is_bfloat16());
  }
  ReportBug("unknown use of a feature");
}

Isa ExtendWith(const Isa& level, const std::function<bool(const Feature&)>& is_wanted) {
  Isa isa = level;
  for (const Feature& feature : kFeatures) {
    if (!Extends(feature, level) || !is_wanted(feature)) continue;
    if (isa.name.find(feature.extension.needs) == std::string::npos) continue;
    isa.name += fmt::format("+{}", feature.extension.name);
    isa.features += fmt::format("{}{}", isa.features.empty() ? "" : ",", feature.name);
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
  for (const Feature& feature : kFeatures) {
    const auto& [level, extension, use, needs] = feature.extension;
    if (!level.empty() && parts[0] == feature.name) {
      parts[0] = level;
      parts.emplace_back(extension);
    }
    if (!needs.empty() && std::ranges::count(parts, extension) > 0) parts.emplace_back(needs);
  }
  return parts;
}

std::string ListIsas() {
  std::vector<std::string> levels;
  for (const Isa& level : KnownLevels()) {
    if (std::ranges::count(levels, level.name) == 0) levels.push_back(level.name);
  }
  std::vector<std::string> extended;
  for (const Feature& feature : kFeatures) {
    const auto& [level, extension, use, needs] = feature.extension;
    if (!level.empty()) extended.push_back(fmt::format("{}+{}", level, extension));
  }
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
  return std::ranges::any_of(std::views::split(features, ','),
                             [&](const auto& own) { return std::ranges::equal(own, feature); });
}

const Isa& Isa::Level() const {
  const Isa* const level = FindLevel(std::string_view(name).substr(0, name.find('+')), arch);
  Require(level != nullptr, "an instruction set has no level");
  return *level;
}

int Isa::Rank() const {
  auto rank = static_cast<int>(&Level() - &BaselineIsa(arch));
  for (const Feature& feature : std::views::reverse(kFeatures)) {
    if (!feature.extension.level.empty())
      rank = 2 * rank + (Extends(feature, *this) && Has(feature.name) ? 1 : 0);
  }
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
          .level_converts_halves = true},
      Isa{.name = "neon",
          .arch = "aarch64",
          .features = "neon",
          .lanes = 4,
          .registers = 32,
          .has_fma = true,

          .level_converts_halves = true},
      // It has no vectors: each takes four of the 32 scalar registers.
      Isa{.name = "vfp", .arch = "armv7", .lanes = 4, .registers = 8, .pointer_bits = 32},
      Isa{.name = "neon",
          .arch = "armv7",
          .features = "neon",
          .lanes = 4,
          .registers = 16,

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
          .level_converts_halves = true},
      Isa{.name = std::string(kVulkanIsa),
          .arch = "spirv",
          .lanes = 4,
          .level_converts_halves = true},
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
    Isa isa =
        ExtendWith(*level, [&](const Feature& f) { return unmet.erase(f.extension.name) > 0; });
    if (unmet.empty()) return isa;
  }
  throw InputError("unknown instruction set '{}'; use one of {}", name, ListIsas());
}

Isa Extend(const Isa& level, const std::function<bool(std::string_view)>& is_had) {
  return ExtendWith(level, [&](const Feature& f) { return is_had(f.name); });
}

Isa Narrow(const Isa& isa, const DType& dtype) {
  return ExtendWith(isa.Level(), [&](const Feature& f) {
    return isa.Has(f.name) && Serves(f.extension.use, dtype);
  });
}

}  // namespace tiletune
