#pragma once

#include <set>
#include <span>
#include <string>

#include "tuner/fleet/cpu_files.h"

namespace tiletune {

// The vector features that all of these types of core have, in LLVM's spelling. A thread may be
// moved to any core, so one that some lack is of use on none.
std::set<std::string> CommonFeatures(const DeviceFacts& facts, const CpuFiles& files,
                                     std::span<const std::string> core_types);

}  // namespace tiletune
