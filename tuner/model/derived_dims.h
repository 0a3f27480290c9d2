// Dimensions that the user has not given, but that follow from the graph and from the others.
#pragma once

#include "tuner/model/lower.h"

namespace tiletune::model {

// With small bounds for each dimension that has none.
std::unique_ptr<Lowered> LowerAtAnySize(OnnxGraph onnx);

// Fixes those that can have only one value, and gives bounds to those that others decide.
void DeriveDims(OnnxGraph& onnx);

}  // namespace tiletune::model
