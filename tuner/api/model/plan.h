// The one way from an .onnx file to its plan. Statistics, tuning and compiling all take it, and so
// agree.
#pragma once

#include "tuner/api/model/refusals.h"
#include "tuner/api/output_guard.h"
#include "tuner/api/workload_list.h"
#include "tuner/model/model.h"

namespace tiletune::api {

// With the dimensions and the state that the options give. Throws InputError.
model::OnnxGraph ReadModel(const std::string& path, const ModelOptions& options,
                           const Context& context);

// A request for the --dim options that are missing. Empty if every dimension has a value or bounds.
std::string AskForDims(const model::OnnxGraph& graph, const std::string& path);

// As ReadModel, but it throws InputError if a dimension has neither.
model::OnnxGraph ReadFixedModel(const std::string& path, const ModelOptions& options,
                                const Context& context);

struct ModelPlan {
  model::OnnxGraph onnx;
  model::PlannedModel planned;

  // What there is to tune, in the cache mode that is given, or else in the one that suits.
  WorkloadList Layers(const std::string& path, const ModelOptions& options,
                      const std::string& cache) const;
};

// The guard is for what `dump_passes` writes.
ModelPlan PlanFile(model::OnnxGraph onnx, const ModelOptions& options, OutputGuard guard);

// Adds a step that comes after the plan's to `dump_passes`, if that is set.
void DumpLastPass(const model::Graph& graph, const ModelOptions& options, OutputGuard guard);

void NoteRaisedBounds(const ModelPlan& plan, const Context& context);

void WarnIfUnsupported(const ModelPlan& plan, const std::string& path, const Context& context);

}  // namespace tiletune::api
