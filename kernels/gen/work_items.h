// How many pieces a kernel's work is worth cutting into, and the memory that each thread has for
// them.
#pragma once

#include <set>

#include "kernels/gen/plan.h"
#include "kernels/ir/builder.h"
#include "kernels/space/definition.h"

namespace tiletune {

inline constexpr int64_t kMaxParts = 4096;

// Threads take items as they come free. So on mixed cores, either the items are small enough for a
// slow core's last one to keep nobody waiting, or they are so few that only fast cores get one.
std::set<int64_t> ItemCounts(const Target& target);

// Of so many equal items, each of which takes `cycles` on the fastest core.
double CyclesOnThreads(double cycles, int64_t items, const Target& target);

Constraint AtMostMaxParts(const std::function<int64_t(const Config&)>& count_items);

// Adds a temporary with `count` elements for each slot, and returns this slot's.
Address BindForSlot(Builder& b, std::vector<Temporary>& temporaries, int64_t slots,
                    const char* name, ir::Scalar element, int64_t count);

// The elements in an odd number of lines, as a stride that spreads rows over all the cache's sets.
int64_t RoundUpToOddLines(int64_t count, ir::Scalar element);

}  // namespace tiletune
