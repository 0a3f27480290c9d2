#pragma once

#include <vector>

namespace tiletune {

// The cores that this process may run on, in order.
std::vector<int> AllowedCores();

}  // namespace tiletune
