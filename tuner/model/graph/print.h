#pragma once

#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// The steps in the order in which they run, each after the inputs and constants that it reads.
std::string Print(const Graph& graph);

}  // namespace tiletune::model
