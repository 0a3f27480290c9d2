// Chooses the loops of a map's kernel, whose result is the same whatever its shape is said to be.
#pragma once

#include "kernels/map/term.h"

namespace tiletune {

// The same elements in the same order, along as few axes as need no division to find what they
// read. Short reductions are written out.
Map Simplify(const Map& map);

}  // namespace tiletune
