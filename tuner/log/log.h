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

struct RunId {
  std::string run;
  std::string task;
};

// A device under a name by which a task was tuned.
struct LoggedDevice {
  std::string name;
  DeviceFacts facts;
};

class Log {
 public:
  static Log ForWriting(const std::string& path);
  static Log ForReading(const std::string& path);
  static Log InMemory();

  RunId BeginRun(const Task& task, const RunSettings& settings);

  // A later outcome for the same config replaces the earlier one.
  void Append(const RunId& id, const Trial& trial, const std::optional<Comparison>& comparison);
  void AppendFinals(const RunId& id, const Comparison& finals, bool converged);
  void AppendPeak(const RunId& id, double flops);

  // In operations a second, or 0.
  double HighestPeak(const Device& device) const;

  // In the order in which they were made.
  std::vector<Trial> Trials(const Task& task) const;

  // Whether a search of this space by this strategy went on until gains stopped.
  bool HasConverged(const Task& task, const RunSettings& settings) const;

  // Whether the last thing measured was the finals of a search of this space.
  bool IsSettled(const Task& task, const RunSettings& settings) const;

  std::optional<Record> Best(const Task& task) const;

  // The best of each task, from every generator, for one workload or for all.
  std::vector<Record> Winners(const std::optional<Workload>& workload) const;

  // Those on which one task was tuned, or any. The latest first.
  std::vector<LoggedDevice> Devices(const std::optional<std::string>& task_id) const;

 private:
  explicit Log(Database database) : database_(std::move(database)) {}
  void Insert(const RunId& id, const Comparison& comparison);
  bool Exists(std::string_view query, std::initializer_list<SqlValue> values) const;

  Database database_;
};

}  // namespace tiletune
