// Changes to terms. Each simplifies again whatever it touches.
#pragma once

#include <map>

#include "kernels/map/formula.h"

namespace tiletune {

// By axis. The others stay as they are.
using Substitution = std::map<int, Term>;

Term Substitute(const Term& term, const Substitution& indices);

// One element of the map.
Term ElementAt(const Map& map, const Terms& indices);

// Axis i of the result is axis order[i] of the map.
Map Transpose(const Map& map, const std::vector<int>& order);

// From the leaves up: `change` gets each subterm with its arguments already changed.
Term Rewrite(const Term& term, const std::function<Term(const Term&)>& change);

Term Replace(const Term& term, const Term& old_part, const Term& new_part);

// As it is in a run with these values.
Map AtSizes(const Map& map, const SymbolValues& values);

// A fixed Reduction as a chain of calls.
Term Unroll(const Term& reduction);

// How many values a Reduction combines.
Size LengthOf(const Term& reduction);

}  // namespace tiletune
