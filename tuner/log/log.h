// The tuning log. Each write is committed before it returns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/log/database.h"
#include "tuner/log/records.h"

namespace tiletune {

// How a search was set up.
struct RunSettings {
  // The user's --split and --pin.
  std::string space;
  std::string strategy;
  int64_t seed = 0;
};

// The strategy of a run that only times a winner again.
inline constexpr std::string_view kRemeasuring = "remeasure";

struct RunId {
  std::string run;
  std::string task;
};

// A device under a name by which a task was tuned.
struct LoggedDevice {
  std::string name;
  std::string snapshot_id;
};

// The highest of each that the log has seen.
struct KnownLimits {
  Limits highest;
  int64_t surveys = 0;
};

struct LayerName {
  std::string name;
  std::string workload;
  // In one run of the model.
  double calls = 1;

  bool operator==(const LayerName&) const = default;
};

// What a model or a CSV file calls its workloads.
struct LayerList {
  // The file's name, with any options that decide its workloads. Two lists may have the same.
  std::string source;
  std::vector<LayerName> layers;

  bool operator==(const LayerList&) const = default;
};

// From a row of trial_outcomes that also has `duplicate_of` and `hash`.
Trial ToTrial(const SqlRow& row);

class Log {
 public:
  static Log ForWriting(const std::string& path);
  static Log ForReading(const std::string& path);
  static Log InMemory();

  RunId BeginRun(const Task& task, const RunSettings& settings);

  // A later outcome for the same config replaces the earlier one, unless that was a crash or a
  // wrong result.
  void Append(const RunId& id, const Trial& trial, const std::optional<Comparison>& comparison);
  void AppendFinals(const RunId& id, const Comparison& finals, int64_t trials, bool converged);
  // A new time for a config that has won already. It takes the rank of that win.
  void AppendRetiming(const RunId& id, const Comparison& comparison);
  // What these trials' configs compile to in this build, by their ids.
  void RememberCompiled(const std::map<std::string, std::string>& hashes);

  // Only the latest lists are kept.
  void RememberLayers(const LayerList& list);
  // The latest last.
  std::vector<LayerList> LayerLists() const;

  void AppendLimits(const RunId& id, const Limits& limits);

  KnownLimits LimitsOf(std::string_view fingerprint, int threads, std::string_view isa,
                       const DType& dtype) const;

  // In the order in which they were made.
  std::vector<Trial> Trials(const Task& task) const;

  // Whether a search of this space by this strategy went on until gains stopped.
  bool HasConverged(const Task& task, const RunSettings& settings) const;

  // Whether the last search was of this space, and its finals knew of every trial.
  bool IsSettled(const Task& task, const RunSettings& settings) const;

  std::optional<Record> Best(const Task& task) const;

  // The latest winners of the task's finals, which merged logs may never have compared.
  std::vector<std::string> Champions(const Task& task, int count) const;

  // The best of each task, for one workload or for all.
  std::vector<Record> Winners(const std::optional<Workload>& workload) const;

  std::vector<Workload> WorkloadsStartingWith(const std::string& prefix) const;

  bool HasOtherCacheMode(std::string_view cache) const;

  // Those on which one task was tuned, or any. The latest first.
  std::vector<LoggedDevice> Devices(const std::optional<std::string>& task_id) const;
  DeviceFacts FactsOf(const LoggedDevice& device) const;

  // From other tuners' logs. The tiles are for those extents, the fastest there first.
  std::vector<std::string> ImportedWorkloads() const;
  std::vector<std::string> ImportedTiles(const Workload& workload) const;

  // For what only one caller needs.
  const Database& database() const { return database_; }
  Database& database() { return database_; }

 private:
  explicit Log(Database database) : database_(std::move(database)) {}
  // Returns its id.
  std::string Insert(const RunId& id, const Comparison& comparison);

  Database database_;
};

}  // namespace tiletune
