// The jobs that look at kernels, and tune none.
#pragma once

#include "tuner/api/json.h"
#include "tuner/api/results.h"
#include "tuner/api/workload_list.h"

namespace tiletune::api {

struct KernelOptions : WorkloadOptions {
  // It may be partial. By default the log's best, or else the default config.
  std::optional<std::string> config;
};

struct RunOptions : KernelOptions {
  // As NAME=FILE.npy.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

struct RunResult {
  Task task;
  ConfigChoice choice;
  OrFailure<Record> outcome;
  // Empty if it failed, or if the inputs have no right answer to check it against.
  std::optional<double> max_error;
};

// Checks and times one config, and logs nothing.
RunResult Run(RunOptions options, const Context& context);
Json ToJson(const RunResult& result);

struct ShowOptions : KernelOptions {
  // Or "llvm", "asm", "glsl", "spirv" or "program".
  std::string emit = "loops";
};

struct ShowResult {
  Task task;
  ConfigChoice choice;
  std::string text;
};

// What a config compiles to.
ShowResult Show(ShowOptions options, const Context& context);

struct SpaceResult {
  struct Entry {
    Task task;
    Space space;
    Census census;
  };

  std::vector<NamedWorkload> read;
  std::vector<Entry> spaces;
};

SpaceResult DescribeSpaces(SpaceOptions options, const Context& context);
Json ToJson(const SpaceResult& result);

}  // namespace tiletune::api
