// The battery's level: from sysfs, or where Android hides that, from dumpsys.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include "common/clock.h"

namespace tiletune {

struct Battery {
  int64_t percent = 0;
  bool is_charging = false;
};

// Thread-safe.
class BatteryGauge {
 public:
  // `root` is the folder that holds sys.
  explicit BatteryGauge(std::filesystem::path root) : root_(std::move(root)) {}

  std::optional<Battery> Read();

 private:
  const std::filesystem::path root_;
  std::mutex mutex_;
  // To ask takes as long as several trials, so an answer serves for a while.
  std::optional<Battery> answer_;
  std::optional<Stopwatch> since_answer_;
};

}  // namespace tiletune
