// The options that several jobs share. They are the command's, with the same names and defaults.
#pragma once

#include <cstdlib>
#include <map>

#include "tuner/fleet/agent.h"
#include "tuner/fleet/device.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::api {

inline constexpr const char* kUsualLog = "tiletune.db";

// $TILETUNE_DB, or else the usual one.
inline std::string DefaultLog() {
  const char* const db = std::getenv("TILETUNE_DB");
  return db != nullptr && *db != '\0' ? db : kUsualLog;
}

// Whether a suggested command needs --db, in this shell or in another.
inline bool MustBeNamed(const std::string& db) { return db != kUsualLog || db != DefaultLog(); }

// Which device is meant, how to reach it, and where its results are.
struct DeviceOptions {
  std::vector<std::string> agents;
  std::string credentials;
  bool insecure = false;
  std::string snapshot;
  DeviceRequest request;
  RestRules rest;
  double reconnect_seconds = 20;
  // Set by a job: the weights that this machine's own agent must keep, beyond its usual cache.
  int64_t upload_bytes = 0;

  std::string db = DefaultLog();
  // "warm" or "cold". By default warm, but for a large model.
  std::string cache;
};

// For a job that serves several devices at once. These take the place of the single ones.
struct SeveralDevices {
  std::vector<std::string> snapshots;
  std::vector<std::string> devices;
  std::vector<std::string> isas;
};

// All that a model's plan depends on.
struct ModelOptions {
  model::DimRanges dims;
  bool strict_math = false;
  bool fast_math = false;
  std::optional<int64_t> max_workspace;
  // A folder for the graph after each pass.
  std::string dump_passes;
  // As --usual, by dimension.
  std::map<std::string, std::vector<int64_t>> usual;
  // As --state: OUTPUT=INPUT, with perhaps a * on each side.
  std::vector<std::string> states;
  model::Conversion conversion;

  void Check() const {
    if (strict_math && fast_math) throw InputError("--strict-math excludes --fast-math; keep one");
  }
};

struct WorkloadOptions : ModelOptions, DeviceOptions {
  // Each is a spelling, a CSV file, a kernel's .toml file or a model.
  std::vector<std::string> workloads;
};

// As --split and --pin.
struct SpaceOptions : WorkloadOptions {
  std::vector<std::string> splits;
  std::vector<std::string> pins;
};

// The index is below the count.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;
};

}  // namespace tiletune::api
