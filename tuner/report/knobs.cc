#include "tuner/report/knobs.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tiletune {
namespace {

constexpr double kMinTrials = 8;

}  // namespace

// Configs are cut up, and not parsed, as there may be millions.
void KnobWeigher::Add(std::string_view config, double cost) {
  const double value = std::log(cost);
  const auto add_to = [&](Sums& sums) { sums = {sums.count + 1, sums.sum + value}; };
  add_to(all_);
  squares_ += value * value;
  for (size_t at = 0, end = 0; at < config.size(); at = end + 1) {
    end = std::min(config.find(',', at), config.size());
    const std::string_view setting = config.substr(at, end - at);
    const auto known = settings_.find(setting);
    add_to(known != settings_.end() ? known->second : settings_[std::string(setting)]);
  }
}

KnobShares KnobWeigher::Shares() const {
  if (all_.count < kMinTrials) return {};
  const double mean = all_.sum / all_.count;
  const double total = squares_ - all_.sum * mean;
  if (total < 1e-9 * all_.count) return {};

  std::map<std::string, std::vector<Sums>> by_knob;
  for (const auto& [setting, sums] : settings_)
    by_knob[setting.substr(0, setting.find('='))].push_back(sums);
  KnobShares shares;
  for (const auto& [knob, values] : by_knob) {
    const auto count = static_cast<double>(values.size());
    if (count < 2 || count >= all_.count) continue;
    double between = 0;
    for (const Sums& s : values) between += s.count * std::pow(s.sum / s.count - mean, 2);
    const double noise = (total - between) / (all_.count - count);
    shares[knob] = std::clamp((between - (count - 1) * noise) / (total + noise), 0.0, 1.0);
  }
  return shares;
}

}  // namespace tiletune
