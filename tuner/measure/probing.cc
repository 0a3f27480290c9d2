#include "tuner/measure/probing.h"
#include "kernels/program/toolchain.h"

namespace tiletune {

std::vector<Probe> ProbesFor(const Target& target, bool with_bandwidth) {
  std::vector<Probe> probes = {Probe::kMultiply};
  if (with_bandwidth) probes.push_back(Probe::kReadMemory);
  if (with_bandwidth && ToolchainFor(target).ProbeLayoutOf(target).cache_bytes > 0)
    probes.push_back(Probe::kReadCache);
  return probes;
}

Limits LimitsFrom(std::span<const Probe> probes, std::span<const double> seconds,
                  const Target& target, const DType& dtype) {
  const ProbeLayout layout = ToolchainFor(target).ProbeLayoutOf(target);
  const auto rate = [&](Probe probe) {
    for (size_t i = 0; i < probes.size() && i < seconds.size(); ++i) {
      if (probes[i] == probe && seconds[i] > 0)
        return GenerateProbe(probe, layout, target.isa, dtype).work / seconds[i];
    }
    return 0.0;
  };
  return {.flops = rate(Probe::kMultiply),
          .cache_bandwidth = rate(Probe::kReadCache),
          .memory_bandwidth = rate(Probe::kReadMemory)};
}

}  // namespace tiletune
