// Clocks and temperatures, from sysfs. Any of them may be missing.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tiletune {

struct Clock {
  int64_t khz = 0;
  // What the system allows at present, as a share of the top clock.
  double ceiling = 1;
};

struct Heat {
  // Of the hottest sensor.
  double celsius = 0;
  // The least that any sensor is below the point at which throttling starts.
  double headroom = 0;
};

class Sensors {
 public:
  // `root` is the folder that holds sys.
  explicit Sensors(const std::filesystem::path& root);

  // The first core's clock and the lowest ceiling of them all, or else the GPU's.
  Clock ReadClock(std::span<const int> cores, bool of_gpu) const;
  std::optional<Heat> ReadHeat() const;

  // By the sensor's name.
  std::map<std::string, double> ReadTemperatures() const;

 private:
  struct Thermometer {
    std::string name;
    std::filesystem::path file;
    double throttles_at;
  };

  std::filesystem::path sys_;
  // Only those of the processor and the GPU: a phone has dozens more, and some are slow to read.
  std::vector<Thermometer> thermometers_;
  std::optional<std::filesystem::path> gpu_clocks_;
};

}  // namespace tiletune
