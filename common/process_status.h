#pragma once

#include <sys/types.h>

#include <string>

namespace tiletune {

// A field of /proc/PID/status, or "" if there is no such field or process.
std::string ProcessStatus(pid_t process, const std::string& field);

}  // namespace tiletune
