#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tiletune {

// Such as "cortex-a76", from the fields of the MIDR register. An unknown core is named by them.
std::string ArmCoreName(uint64_t implementer, uint64_t part);

// The other way: each implementer and part that has the name, as 0x41d0b.
std::vector<uint32_t> ArmCoreIds(const std::string& name);

// What a fingerprint is made of, which stays the same when a core that had a number gets a name.
std::string LastingCoreName(const std::string& name);

// A rough guess, beside a Cortex-A53's. Empty for a core that is not known.
std::optional<double> WorkPerClock(const std::string& name);

// Whether it is one of the small in-order cores, which lose to any other whatever their clock.
bool IsInOrderCore(const std::string& name);
std::vector<uint32_t> InOrderCoreIds();

// Whether it stops at ARMv8.0, and so has no half-precision arithmetic and no dot products.
bool IsEarlyCore(const std::string& name);
std::vector<uint32_t> EarlyCoreIds();

}  // namespace tiletune
