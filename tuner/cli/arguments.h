// The command line. Each option is defined once, and each command says which groups it takes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "kernels/ops/operation.h"
#include "kernels/space/overrides.h"
#include "tuner/fleet/agent.h"

namespace tiletune {

// The index is below the count.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;
};

struct NamedWorkload {
  // From a CSV file's `name` column; otherwise empty.
  std::string name;
  Workload workload;
  // How often it runs: its `count` column, added up over the rows that repeat it.
  double count = 1;
};

struct Arguments {
  std::vector<std::string> workloads;
  // Those of the .onnx files among them, by file, once ReadModels has run.
  std::map<std::string, std::vector<NamedWorkload>> layers;
  std::map<std::string, int64_t> dims;
  // The files that hold the weights of those models.
  std::vector<std::string> external_data;
  bool strict_math = false;
  bool fast_math = false;
  bool json = false;
  std::string db = "tiletune.db";

  std::vector<std::string> agents;
  std::string credentials;
  bool insecure = false;
  RestRules rest;
  double reconnect_seconds = 20;
  std::string snapshot;
  std::string save_snapshot;
  DeviceRequest request;
  std::string cache = "warm";
  bool is_cache_given = false;
  // For a command that takes several, in place of the single ones above.
  std::vector<std::string> snapshots;
  std::vector<std::string> devices;
  std::vector<std::string> isas;
  bool any_m = false;

  std::vector<std::string> splits;
  std::vector<std::string> pins;
  std::optional<std::string> config;

  std::optional<int64_t> trials;
  std::optional<double> seconds;
  std::optional<double> total_seconds;
  // Whether searches that share that time stop when their gains do.
  bool may_end_early = false;
  std::string strategy;
  int64_t seed = 0;
  std::optional<int> jobs;
  Shard shard;
  bool check_only = false;
  bool remeasure = false;
  bool imported = false;

  bool csv = false;
  bool nearest = false;
  std::string baseline;
  // 0.05 for 5%.
  std::optional<double> max_regression;

  // To read, and to write.
  std::vector<std::string> files;
  std::string file;
  bool salvage = false;
  std::optional<int64_t> keep;
  bool dry_run = false;

  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string emit = "loops";
  std::string name;
  std::string folder;
  std::string abi;
  bool require_tuned = false;

  // An .onnx or a .ttpkg file, and the .onnx file to check the latter against.
  std::string model;
  std::string check;
  std::optional<double> tolerance;

  std::optional<int64_t> max_workspace;
  std::optional<double> max_submit_seconds;
  bool advice = false;
  // Each one's name and arguments, in the order given.
  std::vector<std::pair<std::string, std::vector<std::string>>> edits;
  std::string descriptions;
  // Among a model's, from 1.
  std::optional<int64_t> build;
  bool is_static = false;
  std::optional<double> slower_than_seconds;
};

// From --split and --pin. Throws InputError.
Overrides ParseOverrides(const Arguments& arguments);

enum class Takes : uint8_t {
  kWorkloads,
  kOptionalWorkloads,
  kJson,
  kLog,
  kAgent,
  kPatience,
  kSnapshot,
  kSaveSnapshot,
  kDevice,
  kSeveralDevices,
  kAnyM,
  kOverrides,
  kConfig,
  kSearch,
  kTensors,
  kEmit,
  kLibrary,
  kRequireTuned,
  kModel,
  kModelOptions,
  kCompiling,
  kEdits,
  kPackage,
  kRunning,
  kChecking,
  kProfiling,
  kDescriptions,
  kQuestion,
  kFiles,
  kOutputFile,
  kRequiredOutputFile,
  kSalvage,
  kPruning,
};

struct Command {
  // Such as "db check", which comes after the group "db".
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Takes> takes;
  // Returns the exit status. Null for a group.
  int (*run)(const Arguments&) = nullptr;
};

struct Invocation {
  const Command* command;
  Arguments arguments;
};

// Empty if it has answered --help or --version. Throws InputError.
std::optional<Invocation> ParseCommandLine(std::span<const Command> commands, int argc,
                                           char** argv);

}  // namespace tiletune
