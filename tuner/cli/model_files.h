// What the commands that take an .onnx file have in common.
#pragma once

#include "tuner/cli/arguments.h"
#include "tuner/model/model.h"

namespace tiletune {

bool NamesAModel(const std::string& argument);

// With the extents that --dim gives. Throws InputError.
model::Graph ReadModel(const Arguments& arguments, const std::string& path);

// Such as "'m.onnx' needs --dim batch=N". Empty if every dimension has its value.
std::string AskForDims(const model::Graph& graph, const std::string& path);

// Throws InputError if a dimension has no value.
model::PlannedModel PlanModelFile(const Arguments& arguments, const std::string& path);

// A line for each.
std::vector<std::string> ListUnsupported(const std::vector<model::Unsupported>& nodes);

// Fills in the workloads of the models among the arguments, and the cache mode that suits them.
void ReadModels(Arguments& arguments);

}  // namespace tiletune
