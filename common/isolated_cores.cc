#include "common/isolated_cores.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <set>
#include <thread>

#include "common/clock.h"
#include "common/core_list.h"
#include "common/cores.h"
#include "common/files.h"
#include "common/process_status.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr double kWakeSeconds = 3;
constexpr double kAskAgainSeconds = 0.01;
// The kernel counts the threads that wait for a core, and a cluster has up to four.
constexpr size_t kSpareThreads = 4;

std::vector<int> CoresIn(std::string_view list) {
  return ParseCoreList(Trim(list)).value_or(std::vector<int>());
}

// Those that are online and within the process's cpuset and affinity, isolated or not.
std::vector<int> GrantedCores() {
  std::vector<int> cores = CoresIn(ProcessStatus(getpid(), "Cpus_allowed_list"));
  const std::vector<int> online =
      CoresIn(TryReadFile("/sys/devices/system/cpu/online").value_or(""));
  std::erase_if(cores, [&](int core) { return std::ranges::count(online, core) == 0; });
  return cores;
}

// On a thread of its own, which leaves the caller's cores as they are.
bool CanPinTo(int core) {
  return std::async(std::launch::async, [core] { return RestrictToCores(0, {&core, 1}); }).get();
}

}  // namespace

bool WakeCores(const std::function<bool()>& is_awake) {
  std::vector<std::jthread> load(AllowedCores().size() + kSpareThreads);
  for (std::jthread& thread : load) {
    thread = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  for (const Stopwatch waited; !is_awake();) {
    if (waited.Seconds() > kWakeSeconds) return false;
    // A worker's sandbox has no call to sleep with.
    for (const Stopwatch pause; pause.Seconds() < kAskAgainSeconds;) {
    }
  }
  return true;
}

std::vector<int> WakeAllowedCores() {
  const std::vector<int> granted = GrantedCores();
  const std::vector<int> allowed = AllowedCores();
  std::set<int> awake(allowed.begin(), allowed.end());
  const auto are_all_awake = [&] {
    for (const int core : granted) {
      if (!awake.contains(core) && CanPinTo(core)) awake.insert(core);
    }
    return std::ranges::all_of(granted, [&](int core) { return awake.contains(core); });
  };
  if (!are_all_awake()) WakeCores(are_all_awake);
  return {awake.begin(), awake.end()};
}

}  // namespace tiletune
