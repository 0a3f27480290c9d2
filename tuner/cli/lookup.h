// Finding in the log what the user means.
#pragma once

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

// --config, else the log's best for this very task, else the default, with a note that says why.
ConfigChoice ChooseConfig(const Arguments& arguments, const Task& task, const Log& log);

struct LoggedBest {
  Record record;
  Device device;
};

// The current generator's records that agree with whichever of --device, --threads and --isa are
// given.
std::vector<LoggedBest> FindBest(const Arguments& arguments,
                                 const std::optional<Workload>& workload, const Log& log);

// Why the workload's records, if it has any, are not the ones wanted.
std::string ExplainAbsence(const Workload& workload, const Log& log);

}  // namespace tiletune
