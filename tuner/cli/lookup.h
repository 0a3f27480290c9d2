// Finding in the log what the user means.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "tuner/cli/arguments.h"
#include "tuner/log/log.h"

namespace tiletune {

struct ConfigChoice {
  // Complete, unless it is one that will be rejected.
  Config config;
  // "given", "log" or "default".
  std::string source;
  std::optional<Record> record;
};

// The one given, else the log's best for this very task, else the default.
ConfigChoice LookUpConfig(const std::optional<std::string>& given, const Task& task,
                          const Log& log);

// The same for --config, with a note that says why it is the default.
ConfigChoice ChooseConfig(const Arguments& arguments, const Task& task, const Log& log);

// Throws JobError if the config is the log's, and no longer gives the code that was measured.
Program BuildChosen(const Task& task, const ConfigChoice& choice);

struct LoggedBest {
  Record record;
  std::shared_ptr<const Device> device;
};

DType DTypeOf(const Record& record);

// Finds the records that agree with --cache, and with whichever of --device, --threads and --isa
// are given. Both arguments must outlive it.
class BestFinder {
 public:
  BestFinder(const Arguments& arguments, const Log& log, bool of_any_generator = false);

  std::vector<LoggedBest> Find(const std::optional<Workload>& workload);

 private:
  const Arguments& arguments_;
  const Log& log_;
  const bool of_any_generator_;
  // Null where a device is not the one meant. Working one out from its facts is slow.
  std::map<std::string, std::shared_ptr<const Device>> devices_;
};

// Such as "pi/cpu (neon, 1 thread, --cache warm, fingerprint 1a2b3c)".
std::string DescribeKey(const Record& record);

// Why the workload's records, if it has any, are not the ones wanted.
std::string ExplainAbsence(const Workload& workload, const Log& log);

}  // namespace tiletune
