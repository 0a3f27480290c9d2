#pragma once

#include <cstdint>
#include <string>

namespace tiletune {

// Such as "cortex-a76", from the fields of the MIDR register. An unknown core is named by them.
std::string ArmCoreName(int64_t implementer, int64_t part);

// Whether it is one of the small in-order cores, which lose to any other whatever their clock.
bool IsInOrderCore(const std::string& name);

}  // namespace tiletune
