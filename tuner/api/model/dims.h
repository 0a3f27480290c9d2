// What the options say of a model's dimensions and state. These throw InputError.
#pragma once

#include "tuner/api/context.h"
#include "tuner/api/options.h"

namespace tiletune::api {

// A dimension with one value takes it, and one with bounds stays open.
void SetOptions(model::OnnxGraph& graph, const std::string& path, const ModelOptions& options,
                const Context& context);

// Only those with one value.
void SetFixedDims(model::OnnxGraph& graph, const model::DimRanges& dims);

// As the command line has them.
std::vector<std::string> SpellModelOptions(const ModelOptions& options);

}  // namespace tiletune::api
