// A row tile is a range of a tensor's elements, as they lie in memory. To make a row tile of a
// step, row tiles are made of what it reads, and so on back to the start of a chain.
#pragma once

#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// The extent of the outermost axis along which a step can be cut.
int64_t RowsOf(const Value& value);

inline bool CanBeCut(const Value& value) { return RowsOf(value) > 1; }

// Adds steps that compute the chain in so many row tiles, and returns a map that joins them, which
// can stand for the chain's last step. Each of the others is read only by the next.
Map CutChain(Graph& graph, std::span<const int> chain, int64_t count, Overlaps* overlaps = nullptr);

}  // namespace tiletune::model
