#include "tuner/api/doctor/probes.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/features.h"

namespace tiletune::api {
namespace {

// Ragged in every dimension, so that the edges' code runs too.
constexpr const char* kSmallProduct = "packed_dense:m=35,n=70,k=90";
constexpr const char* kLayer = "packed_dense:m=128,n=768,k=768";
constexpr const char* kTokenStep = "packed_dense:m=1,n=2048,k=2048,dtype=q4,act=i8";

const char* TypeThatShows(FeatureUse use) {
  switch (use) {
    case FeatureUse::kHalfWeights: return "f16w";
    case FeatureUse::kHalfSums: return "f16,acc=f16";
    case FeatureUse::kIntegers: return "i8";
    case FeatureUse::kBfloat16: return "bf16";
    case FeatureUse::kOuterProducts: return "f32";
  }
  ReportBug("unknown use of a feature");
}

std::vector<std::string> RivalConfigs(const Target& target) {
  std::vector<std::string> configs = {""};
  if (target.pipeline != Pipeline::kNo) configs.emplace_back("pipeline=no");
  if (target.isa.Has("sme")) configs.insert(configs.end(), {"unit=neon", "unit=sme"});
  if (target.isa.Has("sme2")) configs.emplace_back("unit=sme2");
  return configs;
}

}  // namespace

Probe PinningProbe(const DeviceFacts& facts, const std::string& selector, int cores) {
  return {{selector, cores, BaselineIsa(facts.arch).name}, "packed_dense:m=64,n=256,k=64"};
}

std::vector<Probe> IsaProbes(const DeviceFacts& facts, const std::string& selector) {
  const DeviceRequest whole{selector};
  const std::vector<Isa> levels =
      whole.WantsGpu() ? std::vector{FindIsa(kVulkanIsa)} : SupportedIsas(facts);
  std::vector<Probe> probes;
  for (const Isa& level : levels) {
    probes.push_back({{.device = selector, .isa = level.name}, kSmallProduct});
    for (const Feature& feature : kFeatures) {
      const Extension& extension = feature.extension;
      if (feature.arch != level.arch || extension.level != level.name) continue;
      const DeviceRequest request{.device = selector,
                                  .isa = fmt::format("{}+{}", level.name, extension.name)};
      if (!SelectDevice(facts, request).target.isa.Has(feature.name)) continue;
      const auto add = [&](const char* dtype, const std::string& config) {
        probes.push_back({request, fmt::format("{},dtype={}", kSmallProduct, dtype), config});
      };
      if (extension.use != FeatureUse::kOuterProducts) {
        add(TypeThatShows(extension.use), "");
        continue;
      }
      for (const char* dtype : {TypeThatShows(extension.use), "f16", "i8"})
        add(dtype, fmt::format("unit={}", extension.name));
    }
  }
  return probes;
}

std::vector<Probe> BenchmarkProbes(const DeviceFacts& facts) {
  const std::vector<std::string> clusters = Selectors(facts);
  std::vector<std::string> selectors = clusters;
  selectors.emplace_back("cpu:all");
  for (int i = 0; i < std::ssize(facts.gpus); ++i) selectors.push_back(GpuSelector(facts, i));

  std::vector<Probe> probes;
  for (const std::string& selector : selectors) {
    const std::vector<std::string> configs =
        std::ranges::count(clusters, selector) > 0
            ? RivalConfigs(SelectDevice(facts, {selector}).target)
            : std::vector<std::string>{""};
    for (const char* dtype : {"f32", "i8"}) {
      for (const std::string& config : configs)
        probes.push_back({{selector}, fmt::format("{},dtype={}", kLayer, dtype), config});
    }
    probes.push_back({{selector}, kTokenStep});
  }
  return probes;
}

}  // namespace tiletune::api
