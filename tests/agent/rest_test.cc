// Heat, clocks and batteries, on made-up sysfs trees.

#include "agent/daemon/rest.h"

#include <unistd.h>

#include <thread>

#include "tests/support/catch.h"
#include "tests/support/occupy.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"
#include "tests/support/sysfs.h"
#include "tuner/fleet/routes.h"

namespace tiletune {
namespace {

const std::string kTune = "tune dense:m=9,n=9,k=9 --agent state/agent.json --json";

struct Phone {
  const Sandbox sandbox;
  const MadeUpSys sys;
  const ListeningAgent agent{"state", {"--root", "root"}};
};

TEST_CASE("sensors are read in any unit, and only the chip's own count") {
  const Sandbox sandbox;
  const MadeUpSys sys;
  int zone = 1;
  for (const auto& [type, temp] :
       std::vector<std::pair<std::string, std::string>>{{"tsens_tz_sensor1", "52"},
                                                        {"gpu0", "613"},
                                                        {"battery", "99000"},
                                                        {"soc", "100"},
                                                        {"cpu-hw-trip-0", "95000"},
                                                        {"cpu9", "-274000"}}) {
    sys.Set(fmt::format("class/thermal/thermal_zone{}/type", zone), type);
    sys.Set(fmt::format("class/thermal/thermal_zone{}/temp", zone++), temp);
  }
  sys.Set("class/thermal/thermal_zone0/trip_point_1_type", "passive");
  sys.Set("class/thermal/thermal_zone0/trip_point_1_temp", "5000");
  sys.Set("class/power_supply/mouse/type", "Battery");
  sys.Set("class/power_supply/mouse/scope", "Device");
  sys.Set("class/power_supply/mouse/capacity", "100");
  sys.Set("class/devfreq/fb000000.gpu/available_frequencies", "1000000000 300000000");
  sys.Set("class/devfreq/fb000000.gpu/max_freq", "800000000");
  sys.Set("class/devfreq/fb000000.gpu/cur_freq", "300000000");

  const Sensors sensors("root");
  CHECK(sensors.ReadTemperatures() == std::map<std::string, double>{{"cpu-thermal", 40},
                                                                    {"gpu0", 61.3},
                                                                    {"tsens_tz_sensor1", 52}});
  CHECK(sensors.ReadHeat().value().headroom == Approx(80 - 61.3));
  CHECK(BatteryGauge("root").Read().value().percent == 90);
  CHECK(sensors.ReadClock({}, true).khz == 300'000);
  CHECK(sensors.ReadClock({}, true).ceiling == 0.8);
  CHECK_FALSE(Sensors("nowhere").ReadHeat());
  CHECK_FALSE(BatteryGauge("nowhere").Read());
}

TEST_CASE(
    "a PC is not taken for throttled by its boost clock, its trip points or its fan control") {
  const Sandbox sandbox;
  const MadeUpSys sys;
  sys.Set("class/thermal/thermal_zone0/type", "TCPU");
  sys.Set("class/thermal/thermal_zone0/trip_point_0_temp", "70000");
  sys.SetCelsius(75);
  sys.Set("class/hwmon/hwmon0/name", "k10temp");
  sys.Set("class/hwmon/hwmon0/temp1_input", "101000");
  sys.Set("class/hwmon/hwmon0/temp2_label", "Tdie");
  sys.Set("class/hwmon/hwmon0/temp2_input", "74000");
  sys.Set("devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", "4900000");
  sys.Set("devices/system/cpu/cpu0/cpufreq/scaling_max_freq", "3400000");
  sys.Set("devices/system/cpu/cpu0/cpufreq/scaling_available_frequencies", "3400000 2200000 ");

  const Sensors sensors("root");
  CHECK(sensors.ReadHeat().value().headroom == 25);
  CHECK(sensors.ReadClock(std::vector{0}, false).ceiling == 1);
}

TEST_CASE("a hot device rests until it is well under its limit, or until the time is up") {
  CoolingOff cooling;
  const auto check = [&](double celsius, double now) {
    return cooling.Check({}, Heat{celsius, 85 - celsius}, 60, now);
  };
  CHECK(check(84, 0) == "");
  CHECK(check(86, 1) == "cooling down from 86 C, for 60 s at most");
  CHECK(check(84, 11) == "cooling down from 84 C, for 50 s at most");
  CHECK(check(81, 12) == "");
  CHECK(check(90, 20) != "");
  CHECK(check(90, 80) == "");
  CHECK(check(90, 81) == "");
  CHECK(check(60, 82) == "");
  CHECK(check(90, 83) != "");
}

TEST_CASE("a lowered ceiling is throttling, unless a cool device has always had it") {
  CoolingOff cooling;
  CHECK(cooling.Check({.ceiling = 0.8}, Heat{40, 45}, 60, 0) == "");
  CHECK_THAT(cooling.Check({.ceiling = 0.5}, std::nullopt, 60, 1),
             Says("held to 50% of its clock"));
  CHECK(cooling.Check({.ceiling = 0.8}, std::nullopt, 60, 2) == "");
  CHECK(CoolingOff().Check({.ceiling = 0.8}, Heat{75, 10}, 60, 0) != "");
}

TEST_CASE("each trial records the clock and the temperature, and devices shows them") {
  const Phone phone;
  phone.sys.SetClocks("scaling_cur_freq", 1'800'000);
  const auto cluster = TiletuneJson("devices --agent state/agent.json")["clusters"][0];
  CHECK(cluster["max_khz"] == 2'000'000);
  CHECK(cluster["celsius"] == 40);
  const auto row = Tiletune(kTune + " --trials 3").Json()["results"][0];
  CHECK(row["clock_khz"] == 1'800'000);
  CHECK(row["celsius"] == 40);
  CHECK(Sql("SELECT clock_khz || ' ' || celsius || ' ' || unit AS x FROM trials") ==
        Words(3, "1800000 40.0 " + phone.agent.address));
}

TEST_CASE("no trial is made while the device is hot or flat, and the progress line says why",
          "[slow]") {
  const Phone phone;
  const bool is_hot = GENERATE(true, false);
  is_hot ? phone.sys.SetCelsius(91) : phone.sys.SetBattery(9, "Discharging");
  Process tuner(TiletuneCommand(kTune + " --time 1s"));
  tuner.WaitUntilItSays(is_hot ? "cooling down from 91 C" : "battery is at 9%");
  std::this_thread::sleep_for(std::chrono::seconds(1));
  CHECK(LoggedTrials() == 0);
  is_hot ? phone.sys.SetCelsius(50) : phone.sys.SetBattery(9, "Charging");
  CHECK(tuner.Wait().status == 0);
  CHECK(Sql("SELECT DISTINCT celsius < 85 AS x FROM trials") == Words{"1"});
}

TEST_CASE("a device that never cools is used as it is, and the log shows how hot") {
  const Phone phone;
  phone.sys.SetCelsius(91);
  phone.sys.SetBattery(3, "Discharging");
  const Finished tuned = Tiletune(kTune + " --trials 3 --cool-time 500ms --min-battery 0");
  CHECK_THAT(tuned.err, Says("cooling down"));
  CHECK(Sql("SELECT celsius AS x FROM trials") == Words(3, "91.0"));
}

TEST_CASE("a timing during which the device began to throttle is taken again once it has cooled",
          "[slow]") {
  const Phone phone;
  Agent agent(FindRoutes(phone.agent.pairing_file, {}).at(0));
  const Task task{ParseOne("dense:m=9,n=9,k=9"), SelectDevice(agent.facts(), {})};
  const Program program = ValueOrThrow(BuildProgram({task.workload, task.device.target}, {}));
  TestBench bench(agent, task);
  int waits = 0;
  agent.AwaitTurn(task.device, {}, [&](const std::string& why) {
    if (why.find("cooling") == std::string::npos) return;
    ++waits;
    phone.sys.SetClocks("scaling_max_freq", 2'000'000);
    phone.sys.SetCelsius(45);
  });

  // The job cannot end while we have its core.
  std::optional<DeviceLock> lock = Occupy(task.device.cores);
  const std::jthread heat([&] {
    std::this_thread::sleep_for(std::chrono::seconds(2));
    phone.sys.SetClocks("scaling_max_freq", 1'000'000);
    phone.sys.SetCelsius(80);
    lock.reset();
  });
  const BenchResult result = bench.Duel(program, nullptr);
  CHECK(waits == 1);
  CHECK(result.conditions.celsius == 45);
}

TEST_CASE("where a phone hides its battery's files, dumpsys gives the level") {
  const Sandbox sandbox;
  const MadeUpSys sys;
  std::filesystem::remove_all("root/sys/class/power_supply");
  CreateFolder("root/system/bin");
  const auto answer = [](const std::string& lines) {
    WriteFile("root/system/bin/dumpsys",
              "#!/bin/sh\ncat <<END\nCurrent Battery Service state:\n" + lines + "END\n", 0777);
  };
  answer("  USB powered: true\n  status: 2\n  present: true\n  level: 20\n  scale: 50\n");
  CHECK(BatteryGauge("root").Read().value().percent == 40);
  CHECK(BatteryGauge("root").Read().value().is_charging);
  answer("  present: false\n  level: 0\n");
  CHECK_FALSE(BatteryGauge("root").Read());

  answer("  status: 3\n  level: 9\n  scale: 100\n");
  const ListeningAgent agent("state", {"--root", "root"});
  Process(TiletuneCommand(kTune + " --trials 1")).WaitUntilItSays("battery is at 9%");
  CHECK(LoggedTrials() == 0);
}

TEST_CASE("a command says whom it waits for while another has its core", "[slow]") {
  const Sandbox sandbox;
  std::optional<DeviceLock> lock = Occupy(AllowedCores());
  Process waiter(
      TiletuneCommand(GENERATE("run dense:m=4,n=4,k=4", "tune dense:m=4,n=4,k=4 --trials 1")));
  waiter.WaitUntilItSays(fmt::format("is in use by another agent (process {})", getpid()));
  lock.reset();
  CHECK(waiter.Wait().status == 0);
}

TEST_CASE("a big core that the kernel has isolated is woken and used", "[slow]") {
  const std::vector<int> cores = AllowedCores();
  if (cores.size() < 2) Skip("it needs two cores");
  const Sandbox sandbox;
  const MadeUpSys sys;
  sys.Set(fmt::format("devices/system/cpu/cpu{}/cpufreq/cpuinfo_max_freq", cores.back()),
          "3000000");
  const ListeningAgent agent(
      "state", {"--root", "root"},
      {"env", "LD_PRELOAD=" ISOLATED_CORE, fmt::format("ISOLATED_CORE={}", cores.back()),
       BuiltProgram("tiletune-agent")});
  const auto row = Tiletune(kTune + " --trials 3").Json()["results"][0];
  CHECK_THAT(row["device"].get<std::string>(), Says("/cpu:big"));
  CHECK(Sql("SELECT outcome AS x FROM trials") == Words(3, "ok"));
}

}  // namespace
}  // namespace tiletune
