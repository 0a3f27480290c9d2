// From a planned model to a program for one device, within the user's limits.
#pragma once

#include "tuner/model/assemble.h"
#include "tuner/model/devices.h"

namespace tiletune::model {

struct Compilation {
  // As it runs.
  Flow flow;
  Placement placement;
  CompiledModel compiled;
  // How many chains of steps were cut into bands.
  int cuts = 0;
};

// The result is as near to the limit as it can get, which may be above it.
Compilation CompileModel(const Flow& flow, const ModelDevices& devices, const BuildKernels& build,
                         int64_t most_workspace_bytes = INT64_MAX);

// Adds the graph's descriptions, and its hash.
void Annotate(fb::ModelT& model, const Graph& graph);

}  // namespace tiletune::model
