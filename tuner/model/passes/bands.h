// A band is a range of a tensor's elements, as they lie in memory. To make a band of a step, bands
// are made of what it reads, and so on back to the start of a chain.
#pragma once

#include "tuner/model/flow.h"

namespace tiletune::model {

// The extent of the outermost axis along which a step can be cut.
int64_t RowsOf(const Value& value);

bool CanBeCut(const Value& value);

// Adds steps that compute the chain in so many bands, and returns a map that joins them, which can
// stand for the chain's last step. Each of the others is read only by the next.
Map CutChain(Flow& flow, std::span<const int> chain, int64_t count);

}  // namespace tiletune::model
