// From --agent, --snapshot and --device to a machine. These throw InputError or JobError.
#pragma once

#include <vector>

#include "tuner/cli/arguments.h"
#include "tuner/fleet/agent.h"
#include "tuner/log/log.h"

namespace tiletune {

// With no --agent, one is started on this machine. Of several, --device's label picks one.
Agent ReachAgent(const Arguments& arguments);

// The snapshot, or every agent.
std::vector<DeviceFacts> DescribeMachines(const Arguments& arguments);

bool NamesAMachine(const Arguments& arguments);

// For commands that run nothing. A label that the log knows needs no agent.
Device FindDevice(const Arguments& arguments, const Log& log);

}  // namespace tiletune
