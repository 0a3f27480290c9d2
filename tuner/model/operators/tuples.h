// Indices whose last axis holds a place on each of several axes, as GatherND and ScatterND have
// them.
#pragma once

#include "tuner/model/operators/arrays.h"

namespace tiletune::model {

// Checks them, and gives the indices of the tuple at a place among the other axes.
std::function<Terms(const Terms& at)> ReadTuples(Op& op, const Array& tuples, const Sizes& extents);

// Along every axis but one, there are no more indices than `x` has elements.
void ExpectWithin(Op& op, const Array& indices, const Array& x, int axis,
                  const std::string& otherwise);

}  // namespace tiletune::model
