// Keeps two agents on one machine from timing each other.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "common/files.h"

namespace tiletune {

// The cores are ours while these stay open.
using CoreLock = std::vector<Descriptor>;

// Waits for all the cores. Empty if `cancelled` turned true first.
std::optional<CoreLock> LockCores(std::vector<int> cores, const std::function<bool()>& cancelled);

}  // namespace tiletune
