// The least sizes that a model takes. Bounds such as 1..512 often start below those, as a window
// must fit its image. Every formula must then allow for negative extents that no run ever sees, and
// each layer can double its length.
#pragma once

#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// Raises each input dimension's lower bound past the values at which a check of the graph's always
// fails. Returns whether any has moved.
bool RaiseLowerBounds(const OnnxGraph& onnx, const Graph& graph, DimRanges& ranges);

}  // namespace tiletune::model
