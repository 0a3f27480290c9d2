// From --agent, --snapshot and --device to machines. These throw InputError or JobError.
#pragma once

#include <vector>

#include "tuner/api/context.h"
#include "tuner/api/options.h"
#include "tuner/log/log.h"
#include "tuner/measure/device_pool.h"

namespace tiletune::api {

// The agents whose devices are alike. The first has answered; the last may not have, yet.
struct LikeDevices {
  Device device;
  // The same device, under the other labels that its agents give it.
  std::vector<Device> aliases;
  std::vector<Member> members;
};

// None is opened.
std::vector<Route> AllRoutes(const DeviceOptions& options, const Context& context);

// With no --agent, one is started on this machine. A label in --device picks among them. Some may
// be out of reach, with a warning, but not all.
std::vector<LikeDevices> ReachDevices(const DeviceOptions& options, const Context& context);

// For a command that cannot serve unlike ones.
LikeDevices ReachOneDevice(const DeviceOptions& options, const Context& context);

// Throws InputError unless the workload fits on all that have answered.
void CheckFits(const LikeDevices& devices, const Workload& workload);

// The observer hears of the pool under that name.
PoolSettings SettingsFor(const DeviceOptions& options, const Device& device, const Context& context,
                         const std::string& name = "");

struct Machine {
  // As Route has it. Empty for a snapshot.
  std::string unit;
  // Empty if it is out of reach.
  std::optional<DeviceFacts> facts;
};

// The snapshot, or every agent. That of a single machine is also saved, if a file is named.
std::vector<Machine> DescribeMachines(const DeviceOptions& options, const Context& context,
                                      const std::string& save_snapshot = "");

bool NamesAMachine(const DeviceOptions& options);

// For commands that run nothing. A label that the log knows needs no agent.
Device FindDevice(const DeviceOptions& options, const Log& log, const Context& context);

}  // namespace tiletune::api
