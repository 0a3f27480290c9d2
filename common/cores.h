#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

namespace tiletune {

// The cores that this process may run on, in order.
std::vector<int> AllowedCores();

std::string HostName();

// Equal in two programs only if they share one machine's cores. Empty if the system hides it.
std::string BootId();

// For a process, or with 0 for this thread. False if the system refuses.
bool RestrictToCores(pid_t process, std::span<const int> cores);

}  // namespace tiletune
