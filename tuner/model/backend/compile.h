// From a planned model to a program for one device, within the user's limits.
#pragma once

#include "tuner/model/backend/assemble.h"
#include "tuner/model/backend/devices.h"
#include "tuner/model/graph/decisions.h"

namespace tiletune::model {

struct Compilation {
  // As it runs.
  Graph graph;
  Placement placement;
  CompiledModel compiled;
  // How many chains of steps were cut into row tiles.
  int cuts = 0;
};

// The result is as near to the limit as it can get, which may be above it.
Compilation CompileModel(const Graph& graph, const ModelDevices& devices, const BuildKernels& build,
                         Decisions& decisions, int64_t max_workspace_bytes = INT64_MAX);

// Adds the graph's descriptions and hash, and each layer's operators and module.
void Annotate(fb::ModelT& model, const OnnxGraph& onnx);

}  // namespace tiletune::model
