// Indices whose last axis holds a place on each of several axes, as GatherND and ScatterND have
// them.
#pragma once

#include "tuner/model/operators/arrays.h"

namespace tiletune::model {

// Checks them, and gives the indices of the tuple at a place among the other axes.
std::function<Terms(const Terms& at)> ReadTuples(Op& op, const Array& tuples, const Shape& extents);

}  // namespace tiletune::model
