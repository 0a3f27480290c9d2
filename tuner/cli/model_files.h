// What the commands that take an .onnx file have in common.
#pragma once

#include "tuner/cli/arguments.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/model/model.h"

namespace tiletune {

bool NamesAModel(const std::string& argument);

// With the extents that --dim gives. Throws InputError.
model::OnnxGraph ReadModel(const Arguments& arguments, const std::string& path);

// Such as "'m.onnx' needs --dim batch=N". Empty if every dimension has its value.
std::string AskForDims(const model::OnnxGraph& graph, const std::string& path);

// The same, but it throws InputError if a dimension has no value.
model::OnnxGraph ReadFixedModel(const Arguments& arguments, const std::string& path);

// Claims the file that the graph's weights would go into, if it were written to that path.
void ClaimExternalData(OutputGuard& guard, const model::OnnxGraph& graph, const std::string& path);

model::PlanOptions PlanOptionsOf(const Arguments& arguments);

Json ToJson(const std::vector<model::Declaration>& ports);

// A line for each.
std::vector<std::string> ListUnsupported(const std::vector<model::Unsupported>& nodes);

// Fills in the workloads of the models among the arguments, and the cache mode that suits them.
void ReadModels(Arguments& arguments);

// Takes out of the models' workloads those that would run on the CPU beside this GPU, with a note.
void KeepLayersForGpu(Arguments& arguments, const Device& gpu);

}  // namespace tiletune
