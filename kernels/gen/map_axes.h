// Chooses the loops of a map's kernel, whose result is the same whatever its shape is said to be.
#pragma once

#include "kernels/map/term.h"

namespace tiletune {

// The same elements in the same order, along as few axes as need no division to find what they
// read. Short reductions are written out.
Map Simplify(const Map& map);

// The reads that move along the axis, counted by whether they take neighbouring elements.
struct Walk {
  int contiguous = 0;
  int scattered = 0;
};
Walk WalkAlong(const Term& term, int axis);

// Whether the map's last axis should have the lanes. Otherwise they go to a reduction, which reads
// along its own axis and not along that one.
bool SuitsLanes(const Map& map);

// Those that are not within a guard, each after the ones that it holds.
Terms OpenReductions(const Term& term);

}  // namespace tiletune
