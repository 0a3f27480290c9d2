// The command line. Each option is defined once, and each command says which groups it takes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "kernels/space/overrides.h"
#include "tuner/fleet/agent.h"

namespace tiletune {

// The index is below the count.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;
};

struct Arguments {
  std::vector<std::string> workloads;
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
  kQuestion,
  kFiles,
  kOutputFile,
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
