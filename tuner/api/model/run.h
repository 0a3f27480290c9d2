// The jobs that run a compiled model.
#pragma once

#include "tuner/api/context.h"
#include "tuner/api/json.h"
#include "tuner/api/model/check.h"
#include "tuner/api/options.h"
#include "tuner/model/profile.h"

namespace tiletune::api {

struct PackageOptions : DeviceOptions {
  std::string package;
  // Which of its models, and which of that one's builds, from 1.
  std::string name;
  std::optional<int64_t> build;
  // As NAME=FILE.npy.
  std::vector<std::string> inputs;
  // How long to time it for.
  std::optional<double> seconds;
};

struct RunModelOptions : PackageOptions {
  std::vector<std::string> outputs;
  // The .onnx file to compare with, and the error that is allowed: 0.001 for 0.1%.
  std::string check;
  std::optional<double> tolerance;
  // Each input and output has one more leading axis, and the model runs once for each entry.
  bool steps = false;
};

struct ModelRun {
  std::string name;
  // The build that ran, and where.
  fb::ModelT build;
  model::ModelDevices devices;

  std::optional<Failure> failure;
  Tensors outputs;
  std::optional<Estimate> time;
  std::vector<double> submit_seconds;
  std::optional<model::CheckResult> check;
};

// Runs and times the best build for a device.
ModelRun RunModel(const RunModelOptions& options, const Context& context);

// The same for builds in memory. It reads and writes no file. There is one set of inputs, or
// with `steps` one for each.
ModelRun RunBuilds(const RunModelOptions& options, std::vector<PackagedModel> builds,
                   std::vector<Tensors> inputs, std::optional<model::OnnxGraph> reference,
                   const Context& context);

// Of one that has passed.
std::string Describe(const model::CheckResult& check);
Json ToJson(const ModelRun& run);

struct ProfileOptions : PackageOptions {
  // For an HTML page.
  std::string output;
  // Runs nothing, and estimates.
  bool is_static = false;
  std::optional<double> slower_than_seconds;
};

// Where a model's time goes, layer by layer.
model::Profile ProfileModel(const ProfileOptions& options, const Context& context);
Json ToJson(const ProfileOptions& options, const model::Profile& profile);

}  // namespace tiletune::api
