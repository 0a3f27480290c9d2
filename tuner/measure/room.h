// Whether work would fit, asked before any of it is done. These throw InputError.
#pragma once

#include "tuner/fleet/agent.h"
#include "tuner/log/records.h"

namespace tiletune {

// On the device and on this machine, with all that checking it takes.
void CheckRoomForTask(const Agent& agent, const Task& task);

void CheckRoomForModel(const Agent& agent, const Program& program);

}  // namespace tiletune
