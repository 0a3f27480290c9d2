// A made-up /sys, in the folder "root", around this machine's own cores.
#pragma once

#include <filesystem>
#include <string>

#include "common/cores.h"
#include "common/files.h"

namespace tiletune {

class MadeUpSys {
 public:
  // At 2 GHz and 40 C, with a battery that is nearly full.
  MadeUpSys() {
    CreateFolder("root/proc");
    WriteFile("root/proc/cpuinfo", ReadFile("/proc/cpuinfo"));
    for (const char* file : {"cpuinfo_max_freq", "scaling_max_freq", "scaling_cur_freq"})
      SetClocks(file, 2'000'000);
    Set("class/thermal/thermal_zone0/type", "cpu-thermal");
    Set("class/thermal/thermal_zone0/trip_point_0_type", "passive");
    Set("class/thermal/thermal_zone0/trip_point_0_temp", "85000");
    SetCelsius(40);
    Set("class/power_supply/battery/type", "Battery");
    SetBattery(90, "Discharging");
  }

  void Set(const std::filesystem::path& file, const std::string& text) const {
    CreateFolder("root/sys" / file.parent_path());
    WriteFile("root/sys" / file, text + "\n");
  }

  void SetClocks(const std::string& file, int khz) const {
    for (const int core : AllowedCores()) {
      Set("devices/system/cpu/cpu" + std::to_string(core) + "/cpufreq/" + file,
          std::to_string(khz));
    }
  }

  void SetCelsius(int celsius) const {
    Set("class/thermal/thermal_zone0/temp", std::to_string(1000 * celsius));
  }

  void SetBattery(int percent, const std::string& status) const {
    Set("class/power_supply/battery/status", status);
    Set("class/power_supply/battery/capacity", std::to_string(percent));
  }
};

}  // namespace tiletune
