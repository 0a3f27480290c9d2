// When a device should rest: a time taken on a throttled or a flat one is not its usual time.
#pragma once

#include <optional>
#include <string>

#include "agent/daemon/battery.h"
#include "agent/daemon/sensors.h"

namespace tiletune {

// Whether the ceiling has fallen by enough to show in a time.
bool HasFallen(double ceiling, double from);

// For one set of cores, or one GPU.
class CoolingOff {
 public:
  // Why it should wait, or "". After `max_seconds` of that, it is used as it is until it has been
  // seen cool. `now` is from any steady clock.
  std::string Check(Clock clock, std::optional<Heat> heat, double max_seconds, double now);

 private:
  // A ceiling that has never been higher is a setting, unless the device is also hot.
  double usual_ceiling_ = 0;
  std::optional<double> throttled_since_;
};

// Why it should wait, or "". A battery that is charging may run down to a third of the least.
std::string CheckBattery(std::optional<Battery> battery, int64_t least_percent);

}  // namespace tiletune
