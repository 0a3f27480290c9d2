#pragma once

#include "tuner/api/model/graph_tuning.h"
#include "tuner/api/model/kernels.h"
#include "tuner/api/model/run.h"
#include "tuner/api/tune.h"
#include "tuner/export/abi.h"
#include "tuner/model/backend/advice.h"

namespace tiletune::api {

struct CompileOptions : ModelOptions, DeviceOptions, SeveralDevices {
  std::string model;
  // It may be empty with `advice`.
  std::string output;
  // In the package. By default the file's.
  std::string name;
  // With any, the output is a library.
  std::vector<std::string> abis;
  std::string java_package;
  bool no_fallback = false;
  // Tunes for this long first, and checks the package on the device.
  std::optional<double> tune_seconds;
  bool require_tuned = false;
  bool advice = false;
  std::optional<double> max_submit_seconds;
  std::optional<int> jobs;
};

struct CompiledLayer {
  ChosenKernel kernel;
  int count = 0;
};

// What --max-workspace has cost.
struct WorkspaceCost {
  int64_t free_bytes = 0;
  double free_seconds = 0;
  double seconds = 0;
};

// Of one output, by a conversion. Either is infinite if it made a NaN or an infinity.
struct Movement {
  std::string output;
  // The root of the mean square, as a share of the output's own.
  double typical = 0;
  // As a share of the output's largest value.
  double largest = 0;
};

struct CompiledBuild {
  model::ModelDevices devices;
  // In a library.
  std::optional<Abi> abi;
  bool is_fallback = false;
  model::Compilation compilation;
  // Each workload once, in the order in which they first run.
  std::vector<CompiledLayer> layers;
  // Those that are not the usual ones.
  model::Answers answers;
  std::optional<WorkspaceCost> workspace_cost;
  std::vector<model::NodeAdvice> advice;

  // With `tune_seconds`.
  TuneResult tuning;
  std::optional<GraphTuning> graph_tuning;
  std::optional<ModelRun> check;
};

struct CompileResult {
  // Those that were asked for come first.
  std::vector<CompiledBuild> builds;
  std::vector<std::string> files;
  size_t file_bytes = 0;
  // Of an Android archive.
  std::string java_class;
  // With a conversion: the output that it moves the most.
  std::optional<Movement> movement;
};

bool NamesAnArchive(const std::string& path);

int64_t CountSteps(const Program& program, fb::Engine engine);

// Builds a package or a library with the log's best kernels. One that fails its check is not
// written.
CompileResult Compile(const CompileOptions& options, const Context& context);

Json ToJson(const CompileOptions& options, const CompileResult& result);

}  // namespace tiletune::api
