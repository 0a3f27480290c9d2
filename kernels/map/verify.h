#pragma once

#include <optional>
#include <string>

#include "kernels/map/term.h"

namespace tiletune {

// What is wrong with the map, if anything: a part with the wrong arguments, or a position that no
// loop gives.
std::optional<std::string> FindFlaw(const Map& map);

}  // namespace tiletune
