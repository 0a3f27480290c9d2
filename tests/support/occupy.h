#pragma once

#include "agent/daemon/device_lock.h"

namespace tiletune {

// Holds the cores as another agent's job would.
inline std::optional<DeviceLock> Occupy(const std::vector<int>& cores) {
  Job job;
  job.cores = cores;
  return LockDevices(job, [] { return false; }, [](const std::string& /*hindrance*/) {});
}

}  // namespace tiletune
