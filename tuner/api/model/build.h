// One build of a model, for one device. The options name only that device.
#pragma once

#include "tuner/api/model/compile.h"
#include "tuner/api/model/plan.h"
#include "tuner/log/decisions.h"

namespace tiletune::api {

// Tunes, if the options ask, and compiles for the build's devices.
void MakeBuild(const CompileOptions& options, const ModelPlan& plan, const WorkloadList& layers,
               const Context& context, CompiledBuild& build);

// Under which the log keeps the decisions about a graph.
GraphOnDevice KeyOf(const ModelPlan& plan, const model::ModelDevices& devices);

}  // namespace tiletune::api
