// The jobs that read and write .onnx files, and need no device.
#pragma once

#include "tuner/api/json.h"
#include "tuner/api/model/plan.h"
#include "tuner/model/rules/rules.h"
#include "tuner/model/size.h"

namespace tiletune::api {

struct OnnxOptions : ModelOptions {
  std::string model;
  std::string output;
};

struct ModelStats {
  int opset;
  std::vector<model::Declaration> inputs;
  std::vector<model::Declaration> outputs;
  std::vector<std::string> missing_dims;
  model::ModelSize size;
  std::vector<model::ModelWorkload> workloads;
  std::vector<model::Unsupported> unsupported;
  // Those that are open.
  std::vector<model::GraphSymbol> dims;
};

ModelStats MeasureModel(const OnnxOptions& options, const Context& context);
Json ToJson(const ModelStats& stats);

struct ConvertResult {
  int64_t nodes_before = 0;
  int64_t nodes = 0;
  model::RuleCounts rules;
};

// Saves the model as the rewrites leave it.
ConvertResult ConvertModel(const OnnxOptions& options, const Context& context);
Json ToJson(const OnnxOptions& options, const ConvertResult& result);

struct EditOptions : OnnxOptions {
  // Each one's name and arguments, in order.
  std::vector<std::pair<std::string, std::vector<std::string>>> edits;
};

struct EditResult {
  std::vector<std::string> done;
  std::vector<model::Declaration> inputs;
  std::vector<model::Declaration> outputs;
};

// With no edit, it saves a copy.
EditResult EditModel(const EditOptions& options, const Context& context);
Json ToJson(const EditOptions& options, const EditResult& result);

}  // namespace tiletune::api
