// Interval arithmetic, to find a bound for a size that the data decides.
#pragma once

#include "tuner/model/graph/interpreter.h"

namespace tiletune::model {

// Both ends are included, and may be infinite.
struct ValueRange {
  double low;
  double high;
};

// What a value that reads the graph is never outside, unless it is made from a NaN.
ValueRange RangeOf(const Graph& graph, Interpreter& constants, const Term& value);

}  // namespace tiletune::model
