#include "agent/daemon/sensors.h"

#include <algorithm>
#include <cmath>

#include "agent/daemon/device_files.h"
#include "common/files.h"
#include "common/text.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

// Lower trip points only wake a governor, or guard against the cold.
constexpr double kLowestThrottlingTrip = 70;
// Where a board's firmware throttles and tells the kernel nothing, as a Raspberry Pi's does.
constexpr double kUsualThrottlingPoint = 80;
// A PC is built to run hot.
constexpr double kPcThrottlingPoint = 100;

int64_t Number(const fs::path& file) { return ParseInteger(ReadAttribute(file)).value_or(0); }

bool Mentions(const std::string& text, std::initializer_list<std::string_view> words) {
  const std::string lower = Lowercase(text);
  return std::ranges::any_of(words,
                             [&](auto word) { return lower.find(word) != std::string::npos; });
}

// The unit is thousandths of a degree, but old phones give tenths or whole ones. A sensor that is
// switched off gives nonsense.
std::optional<double> Celsius(const fs::path& file) {
  const auto raw = static_cast<double>(Number(file));
  const double celsius = raw / (raw >= 1000 ? 1000 : (raw >= 150 ? 10 : 1));
  return celsius > 0 && celsius < 150 ? std::optional(celsius) : std::nullopt;
}

double ThrottlingPoint(const fs::path& zone) {
  std::optional<double> lowest;
  for (int trip = 0;; ++trip) {
    const std::string type = ReadAttribute(zone / fmt::format("trip_point_{}_type", trip));
    if (type.empty()) return lowest.value_or(kUsualThrottlingPoint);
    const double celsius = Celsius(zone / fmt::format("trip_point_{}_temp", trip)).value_or(0);
    if (type != "passive" || celsius < kLowestThrottlingTrip) continue;
    lowest = std::min(lowest.value_or(celsius), celsius);
  }
}

// Of a file that lists clocks. 0 if there is none.
int64_t Highest(const fs::path& file) {
  int64_t top = 0;
  for (const std::string& clock : Split(ReadAttribute(file), ' '))
    top = std::max(top, ParseInteger(clock).value_or(0));
  return top;
}

// With acpi-cpufreq, cpuinfo_max_freq is a boost clock that scaling_max_freq never reaches.
int64_t HighestCeiling(const fs::path& clocks) {
  const int64_t listed = Highest(clocks / "scaling_available_frequencies");
  return listed > 0 ? listed : Number(clocks / "cpuinfo_max_freq");
}

double Share(int64_t part, int64_t whole) {
  return part > 0 && part < whole ? static_cast<double>(part) / static_cast<double>(whole) : 1;
}

}  // namespace

Sensors::Sensors(const fs::path& root) : sys_(root / "sys") {
  for (const fs::path& zone : ListFolder(sys_ / "class/thermal")) {
    const std::string name = ReadAttribute(zone / "type");
    const bool is_on_chip = Mentions(
        name, {"cpu", "core", "soc", "big", "mid", "little", "gpu", "g3d", "tsens", "x86"});
    // Qualcomm's "soc" is the battery's state of charge, and its "cpu-hw-trip-0" a fixed limit.
    const bool is_other = name == "soc" || name == "socd" || Mentions(name, {"trip"});
    if (!is_on_chip || is_other || !Celsius(zone / "temp")) continue;
    // A PC's trip points only ask to be told of a temperature.
    const bool is_pc = name.starts_with("x86") || name.starts_with("TCPU");
    thermometers_.push_back(
        {name, zone / "temp", is_pc ? kPcThrottlingPoint : ThrottlingPoint(zone)});
  }
  for (const fs::path& monitor : ListFolder(sys_ / "class/hwmon")) {
    const std::string name = ReadAttribute(monitor / "name");
    if (name != "coretemp" && name != "k10temp") continue;
    // Where AMD has both, the first is raised by up to 27 degrees to drive the fans.
    const char* const input =
        ReadAttribute(monitor / "temp2_label") == "Tdie" ? "temp2_input" : "temp1_input";
    thermometers_.push_back({name, monitor / input, kPcThrottlingPoint});
  }
  for (const fs::path& device : ListFolder(sys_ / "class/devfreq")) {
    const std::string name = device.filename();
    if (name.ends_with("gpu") || Mentions(name, {"mali", "kgsl-3d"})) gpu_clocks_ = device;
  }
}

Clock Sensors::ReadClock(std::span<const int> cores, bool of_gpu) const {
  Clock clock;
  if (of_gpu && gpu_clocks_) {
    return {
        Number(*gpu_clocks_ / "cur_freq") / 1000,
        Share(Number(*gpu_clocks_ / "max_freq"), Highest(*gpu_clocks_ / "available_frequencies"))};
  }
  for (const int core : cores) {
    const fs::path clocks = sys_ / fmt::format("devices/system/cpu/cpu{}/cpufreq", core);
    if (clock.khz == 0) clock.khz = Number(clocks / "scaling_cur_freq");
    clock.ceiling =
        std::min(clock.ceiling, Share(Number(clocks / "scaling_max_freq"), HighestCeiling(clocks)));
  }
  return clock;
}

std::optional<Heat> Sensors::ReadHeat() const {
  Heat heat{.headroom = HUGE_VAL};
  for (const Thermometer& thermometer : thermometers_) {
    const std::optional<double> celsius = Celsius(thermometer.file);
    if (!celsius) continue;
    heat = {std::max(heat.celsius, *celsius),
            std::min(heat.headroom, thermometer.throttles_at - *celsius)};
  }
  return heat.celsius > 0 ? std::optional(heat) : std::nullopt;
}

std::map<std::string, double> Sensors::ReadTemperatures() const {
  std::map<std::string, double> temperatures;
  for (const Thermometer& thermometer : thermometers_) {
    if (const auto celsius = Celsius(thermometer.file)) temperatures[thermometer.name] = *celsius;
  }
  return temperatures;
}

}  // namespace tiletune
