// Keeps two agents on one machine from timing each other.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "common/files.h"
#include "proto/job.h"

namespace tiletune {

// The job's cores and GPU are ours while these stay open.
using DeviceLock = std::vector<Descriptor>;

// Hears what a long wait is for, and then "" once it is over.
using OnWait = std::function<void(const std::string& hindrance)>;

// Waits for them all. Empty if `cancelled` turned true first.
std::optional<DeviceLock> LockDevices(const Job& job, const std::function<bool()>& cancelled,
                                      const OnWait& on_wait);

}  // namespace tiletune
