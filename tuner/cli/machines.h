// From --agent, --snapshot and --device to machines. These throw InputError or JobError.
#pragma once

#include <vector>

#include "tuner/cli/arguments.h"
#include "tuner/cli/progress.h"
#include "tuner/log/log.h"
#include "tuner/measure/device_pool.h"

namespace tiletune {

// The agents whose devices are alike. The first has answered; the last may not have, yet.
struct LikeDevices {
  Device device;
  // The same device, under the other labels that its agents give it.
  std::vector<Device> aliases;
  std::vector<Member> members;
};

// With no --agent, one is started on this machine. A label in --device picks among them. Some may
// be out of reach, with a warning, but not all.
std::vector<LikeDevices> ReachDevices(const Arguments& arguments);

// For a command that cannot serve unlike ones.
LikeDevices ReachOneDevice(const Arguments& arguments);

// Throws InputError unless the workload fits on all that have answered.
void CheckFits(const LikeDevices& devices, const Workload& workload);

// The line must outlive the pool.
PoolSettings SettingsFor(const Arguments& arguments, const Device& device, ProgressLine& line);

struct Machine {
  // As Route has it. Empty for a snapshot.
  std::string unit;
  // Empty if it is out of reach.
  std::optional<DeviceFacts> facts;
};

// The snapshot, or every agent.
std::vector<Machine> DescribeMachines(const Arguments& arguments);

bool NamesAMachine(const Arguments& arguments);

// For commands that run nothing. A label that the log knows needs no agent.
Device FindDevice(const Arguments& arguments, const Log& log);

}  // namespace tiletune
