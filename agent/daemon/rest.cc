#include "agent/daemon/rest.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tiletune {
namespace {

constexpr double kHotCelsius = 70;
// Without a margin, the first trial after a wait would start the next.
constexpr double kCooledHeadroom = 3;

}  // namespace

bool HasFallen(double ceiling, double from) { return ceiling < 0.95 * from; }

std::string CoolingOff::Check(Clock clock, std::optional<Heat> heat, double max_seconds,
                              double now) {
  usual_ceiling_ = std::max(usual_ceiling_, clock.ceiling);
  const bool is_hot = heat && heat->celsius >= kHotCelsius;
  const bool is_capped = HasFallen(clock.ceiling, is_hot ? 1 : usual_ceiling_);
  const bool is_at_limit = heat && heat->headroom <= (throttled_since_ ? kCooledHeadroom : 0);
  if (!is_capped && !is_at_limit) {
    throttled_since_.reset();
    return "";
  }
  throttled_since_ = throttled_since_.value_or(now);
  const double seconds_left = *throttled_since_ + max_seconds - now;
  if (seconds_left <= 0) {
    usual_ceiling_ = clock.ceiling;
    return "";
  }
  std::string state = "cooling down";
  if (heat) state += fmt::format(" from {:.0f} C", heat->celsius);
  if (is_capped) state += fmt::format(", held to {:.0f}% of its clock", 100 * clock.ceiling);
  return fmt::format("{}, for {:.0f} s at most", state, std::ceil(seconds_left));
}

std::string CheckBattery(std::optional<Battery> battery, int64_t least_percent) {
  if (!battery) return "";
  const int64_t needed = battery->is_charging ? least_percent / 3 : least_percent;
  if (battery->percent >= needed) return "";
  return fmt::format("paused: its battery is at {}%{}", battery->percent,
                     battery->is_charging ? fmt::format(" and charging to {}%", needed)
                                          : "; charge it, or lower --min-battery");
}

}  // namespace tiletune
