#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>

#include "tuner/fleet/cpu_files.h"

namespace tiletune {

// The vector features that all of these types of core have, in LLVM's spelling. A thread may be
// moved to any core, so one that some lack is of use on none.
std::set<std::string> CommonFeatures(const DeviceFacts& facts, const CpuFiles& files,
                                     std::span<const std::string> core_types);

// In AT_HWCAP, or from 64 on in AT_HWCAP2. Empty for a feature that has none.
std::optional<int> HwcapBit(std::string_view arch, std::string_view name);

}  // namespace tiletune
