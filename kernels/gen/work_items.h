// How many pieces a kernel's work is worth cutting into.
#pragma once

#include <set>

#include "kernels/target/target.h"

namespace tiletune {

inline constexpr int64_t kMaxParts = 4096;

// Threads take items as they come free. So on mixed cores, either the items are small enough for a
// slow core's last one to keep nobody waiting, or they are so few that only fast cores get one.
std::set<int64_t> ItemCounts(const Target& target);

// Of so many equal items, each of which takes `cycles` on the fastest core.
double CyclesOnThreads(double cycles, int64_t items, const Target& target);

}  // namespace tiletune
