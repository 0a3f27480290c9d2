#include "tuner/log/records.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/hash.h"
#include "kernels/gen/plan.h"

namespace tiletune {

std::string Task::Id() const {
  return Hash(fmt::format("{};{};{};{};{};{}", Spell(workload), device.fingerprint,
                          device.target.threads, device.target.isa.name, cache, kGeneratorVersion));
}

Estimate Summarize(std::vector<double> samples) {
  Require(!samples.empty(), "there are no samples");
  std::ranges::sort(samples);
  const size_t count = samples.size();
  // The number of samples below the true median is binomial, which is taken as normal.
  const auto n = static_cast<double>(count);
  const auto outside = static_cast<size_t>(std::max(0.0, (n - 1.96 * std::sqrt(n) - 1) / 2));
  return {(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples[outside],
          samples[count - 1 - outside]};
}

}  // namespace tiletune
