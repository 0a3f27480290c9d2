// A language model often has one matrix as both its embedding and its last product's weight. The
// embedding then takes its rows from the packed weight, and the package has that alone.
#pragma once

#include "tuner/model/backend/kernel_set.h"

namespace tiletune::model {

// They are found by their values, since some files have the matrix twice. The steps stay the same.
void ShareTiedTables(Graph& graph, const Placement& placement, const Targets& targets,
                     const BuildKernels& build);

}  // namespace tiletune::model
