#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tiletune {

// Such as "cortex-a76", from the fields of the MIDR register. An unknown core is named by them.
std::string ArmCoreName(uint64_t implementer, uint64_t part);

// The other way: each implementer and part that has the name, as 0x41d0b.
std::vector<uint32_t> ArmCoreIds(const std::string& name);

// Whether it is one of the small in-order cores, which lose to any other whatever their clock.
bool IsInOrderCore(const std::string& name);
std::vector<uint32_t> InOrderCoreIds();

// Whether it stops at ARMv8.0, and so has no half-precision arithmetic and no dot products.
bool IsEarlyCore(const std::string& name);
std::vector<uint32_t> EarlyCoreIds();

}  // namespace tiletune
