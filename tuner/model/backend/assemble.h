// From an optimised graph to a program, with its constants.
#pragma once

#include "kernels/program/build.h"
#include "tuner/model/backend/kernel_set.h"
#include "tuner/model/backend/placement.h"
#include "tuner/model/backend/program_writer.h"

namespace tiletune::model {

// A tensor stays in the memory where it was made, and is
// copied once if the other processor or the caller needs it.
CompiledModel AssembleModel(const Graph& graph, const Placement& placement, const Targets& targets,
                            const BuildKernels& build);

}  // namespace tiletune::model
