#pragma once

#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// Reports a bug, naming the pass and the value, unless each step is sound, comes after what it
// reads, and reads that with its type and size.
void Verify(const Graph& graph, std::string_view after_pass);

}  // namespace tiletune::model
