#include "tuner/log/records.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/hash.h"

namespace tiletune {

Task::Task(Workload of, Device on, std::string cache_mode)
    : workload(std::move(of)), device(std::move(on)), cache(std::move(cache_mode)) {
  device.target = Narrow(device.target, workload->dtype());
}

std::string Task::Id() const {
  return TaskId(Spell(workload), device.fingerprint, device.target.threads, device.target.isa.name,
                cache, kGeneratorVersion);
}

Element Task::SumElement() const {
  const Element asked = workload->dtype().sum;
  return asked == Element::kF16 && !device.target.isa.MultipliesHalves() ? Element::kF32 : asked;
}

std::string TaskId(std::string_view workload, std::string_view fingerprint, int threads,
                   std::string_view isa, std::string_view cache, int generator) {
  return Hash(
      fmt::format("{};{};{};{};{};{}", workload, fingerprint, threads, isa, cache, generator));
}

std::string PublicNameOf(const std::string& unit) {
  const size_t scheme = unit.find("://");
  if (scheme == std::string::npos) return unit;
  return fmt::format("{}-{}", unit.substr(0, scheme), Hash(unit).substr(0, 6));
}

std::string HideUnit(std::string text, const std::string& unit) {
  const std::string name = PublicNameOf(unit);
  if (name == unit) return text;
  for (size_t at = 0; (at = text.find(unit, at)) != std::string::npos; at += name.size())
    text.replace(at, unit.size(), name);
  return text;
}

std::string TrialId(const std::string& task_id, const std::string& config) {
  return Hash(task_id + config);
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
