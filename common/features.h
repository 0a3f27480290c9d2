// The features of processors that kernels may need: how to tell each, and what it is good for.
#pragma once

#include <array>
#include <string_view>

#include "common/feature_words.h"

namespace tiletune {

enum class FeatureUse : uint8_t { kHalfWeights, kHalfSums, kIntegers, kBfloat16, kOuterProducts };

// A feature that adds to a level of instruction set, as in "avx2+vnni".
struct Extension {
  std::string_view level;
  std::string_view name;
  FeatureUse use;
  // Another extension of the level, whose instructions its kernels use too.
  std::string_view needs;
};

struct Feature {
  std::string_view arch;
  // In LLVM's spelling, or in Vulkan's.
  std::string_view name;
  std::string_view in_cpuinfo;
  // Among those that ReadFeatureWords gives.
  int word = 0;
  int bit = 0;
  Extension extension;

  template <typename Words>
  bool IsIn(const Words& words) const {
    return (words[word] >> bit & 1) != 0;
  }
};

// Of the extensions of one level, the more valuable come later.
inline constexpr std::array kFeatures = [] {
  using enum FeatureUse;
  return std::to_array<Feature>({
      {"x86_64", "sse4.2", "sse4_2", kLeaf1Ecx, 20},
      {"x86_64", "avx2", "avx2", kLeaf7Ebx, 5},
      {"x86_64", "fma", "fma", kLeaf1Ecx, 12},
      {"x86_64", "f16c", "f16c", kLeaf1Ecx, 29, {"avx2", "f16c", kHalfWeights}},
      {"x86_64", "avxvnni", "avx_vnni", kLeaf7Sub1Eax, 4, {"avx2", "vnni", kIntegers}},
      {"x86_64", "avx512f", "avx512f", kLeaf7Ebx, 16},
      {"x86_64", "avx512bw", "avx512bw", kLeaf7Ebx, 30},
      {"x86_64", "avx512dq", "avx512dq", kLeaf7Ebx, 17},
      {"x86_64", "avx512vl", "avx512vl", kLeaf7Ebx, 31},
      {"x86_64", "avx512vnni", "avx512_vnni", kLeaf7Ecx, 11, {"avx512", "vnni", kIntegers}},
      {"x86_64", "avx512bf16", "avx512_bf16", kLeaf7Sub1Eax, 5, {"avx512", "bf16", kBfloat16}},
      {"x86_64", "avx512fp16", "avx512_fp16", kLeaf7Edx, 23},
      {"aarch64", "fullfp16", "asimdhp", kHwcap, 10, {"neon", "fp16", kHalfSums}},
      {"aarch64", "dotprod", "asimddp", kHwcap, 20, {"neon", "dotprod", kIntegers}},
      {"aarch64", "sve", "sve", kHwcap, 22},
      {"aarch64", "sve2", "sve2", kHwcap2, 1},
      {"aarch64", "i8mm", "i8mm", kHwcap2, 13, {"neon", "i8mm", kIntegers, "dotprod"}},
      {"aarch64", "bf16", "bf16", kHwcap2, 14, {"neon", "bf16", kBfloat16}},
      {"aarch64", "sme", "sme", kHwcap2, 23, {"neon", "sme", kOuterProducts}},
      {"aarch64", "sme2", "sme2", kHwcap2, 37, {"neon", "sme2", kOuterProducts, "sme"}},
      {"armv7", "neon", "neon", kHwcap, 12},
      {"armv7", "vfp4", "vfpv4", kHwcap, 16},
      {"spirv", "shaderFloat16", "", 0, 0, {"vulkan1.0", "fp16", kHalfSums}},
      {"spirv", "shaderIntegerDotProduct", "", 0, 0, {"vulkan1.0", "dot", kIntegers}},
  });
}();

// Null for one that is not known, and for aarch64's NEON, which Linux requires.
constexpr const Feature* FindFeature(std::string_view arch, std::string_view name) {
  for (const Feature& feature : kFeatures) {
    if (feature.arch == arch && feature.name == name) return &feature;
  }
  return nullptr;
}

}  // namespace tiletune
