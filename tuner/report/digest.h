// What a report shows of a log, boiled down as the trials go by.
#pragma once

#include <span>

#include "tuner/log/history.h"
#include "tuner/report/knobs.h"
#include "tuner/search/tally.h"

namespace tiletune {

struct Xy {
  double x = 0;
  double y = 0;
};

// A kind of device with one number of threads, instruction set, cache mode and type of sum.
struct Setup {
  std::string device;
  std::string details;
  Limits limits;
  // The details without the instruction set and the type, in which one model's kernels differ.
  std::string mode;
};

// In GFLOP/s, or in calls a second for a kernel whose operations are not counted.
double SpeedOf(const Workload& workload, double seconds);

struct TaskDigest {
  Workload workload;
  // An index into the setups.
  size_t setup = 0;
  // Empty if nothing has worked.
  std::optional<Record> best;
  int64_t trials = 0;
  int64_t failures = 0;
  bool has_converged = false;
  // Speeds by seconds of searching: each new best, and a sample of all.
  std::vector<Xy> progress;
  std::vector<Xy> sample;
  double search_seconds = 0;
  KnobShares knobs;
  // In the last source that has it: its layers' names, and how often they run in all.
  std::vector<std::string> layers;
  double calls = 0;
  // What all of that source's kernels take on this device.
  double source_seconds = 0;

  // Of all those calls.
  double LayerSeconds() const { return best ? calls * best->time.seconds : 0; }
};

// The kernels of a model or a CSV file on one device.
struct SourceDigest {
  std::string source;
  size_t setup = 0;
  int64_t workloads = 0;
  // Those that have a result, and what all their calls take with the defaults and with the best.
  int64_t tuned = 0;
  double default_seconds = 0;
  double seconds = 0;
};

struct CauseDigest {
  Cause cause;
  // Indices of the tasks that met it. The cause's example is from the first.
  std::vector<size_t> tasks;
};

struct LogDigest {
  std::vector<Setup> setups;
  // By size within each operation, and then by setup.
  std::vector<TaskDigest> tasks;
  std::vector<SourceDigest> sources;
  // The commonest first.
  std::vector<CauseDigest> causes;
  // By unit: degrees Celsius by seconds of tuning, with the breaks left out.
  std::map<std::string, std::vector<Xy>> temperatures;
  // Those that are left out for being of another generator.
  int64_t retired_tasks = 0;
};

// Of these workloads, or of all if none is given.
LogDigest DigestLog(const Log& log, std::span<const Workload> workloads);

}  // namespace tiletune
