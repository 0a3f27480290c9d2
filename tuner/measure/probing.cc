#include "tuner/measure/probing.h"

namespace tiletune {

std::vector<Probe> ProbesFor(const Target& target, bool with_bandwidth) {
  std::vector<Probe> probes = {Probe::kMultiply};
  if (with_bandwidth) probes.push_back(Probe::kReadMemory);
  if (with_bandwidth && !target.gpu) probes.push_back(Probe::kReadCache);
  return probes;
}

Limits LimitsFrom(std::span<const Probe> probes, std::span<const double> seconds,
                  const Target& target, const DType& dtype) {
  const auto rate = [&](Probe probe) {
    for (size_t i = 0; i < probes.size() && i < seconds.size(); ++i) {
      if (probes[i] == probe && seconds[i] > 0)
        return GenerateProbe(probe, target, dtype).work / seconds[i];
    }
    return 0.0;
  };
  return {.flops = rate(Probe::kMultiply),
          .cache_bandwidth = rate(Probe::kReadCache),
          .memory_bandwidth = rate(Probe::kReadMemory)};
}

}  // namespace tiletune
