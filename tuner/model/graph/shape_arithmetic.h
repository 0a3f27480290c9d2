// Models work out their shapes with ordinary operators on small tensors. These follow such a
// tensor element by element, so that what it says of a shape is known in terms of the symbols.
#pragma once

#include "tuner/model/graph/interpreter.h"

namespace tiletune::model {

// As Value::listed, for a map that is not a constant. Empty unless it is small, and reads only
// constants and listed values.
Terms ListElements(const Graph& graph, Interpreter& constants, const Map& map);

// The size that a value is, if it reads nothing and is sure to be whole.
std::optional<Size> SizeOfValue(const Term& value);

}  // namespace tiletune::model
