// Slips in the names of logs. These throw InputError, and come before any log is opened.
#pragma once

#include <string>

namespace tiletune {

// For commands to which a missing log is a mistake, and not an empty one.
void RequireLog(const std::string& path);

}  // namespace tiletune
