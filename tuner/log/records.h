// What goes into the log and comes out of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/outcome.h"
#include "kernels/gen/plan.h"
#include "kernels/ops/registry.h"
#include "tuner/fleet/agent.h"

namespace tiletune {

// It is part of each task's id. Whether a time still holds is decided by its program's hash.
inline constexpr int kGeneratorVersion = 2;

// Times are comparable only within one task.
struct Task {
  Task() = default;
  // The device keeps only the extensions that serve the workload.
  Task(Workload of, Device on, std::string cache_mode = "warm");

  Workload workload;
  Device device;
  std::string cache = "warm";

  std::string Id() const;
  // Floats stand in for halves on a device that cannot multiply those.
  Element SumElement() const;
  bool IsCold() const { return cache == "cold"; }
  Problem ToProblem() const { return {workload, device.target, IsCold()}; }
};

std::string TaskId(std::string_view workload, std::string_view fingerprint, int threads,
                   std::string_view isa, std::string_view cache, int generator);
// A unit's name may be a phone's serial or a login. Files that are meant to be shared have this in
// its place, which tells units apart and is too short to be turned back.
std::string PublicNameOf(const std::string& unit);
// With that in place of each mention of the unit.
std::string HideUnit(std::string text, const std::string& unit);

std::string TrialId(const std::string& task_id, const std::string& config);

// What probes have reached on a device, in operations and bytes a second. 0 where none has run.
struct Limits {
  double flops = 0;
  double cache_bandwidth = 0;
  double memory_bandwidth = 0;
};

struct Trial {
  std::string config;
  // Its time with the device's drift taken out, or why it has none.
  OrFailure<double> cost;
  Conditions conditions;
  // The config that was measured for it, if another has the same code.
  std::string duplicate_of;
  // Where it has been measured.
  std::string program_hash;
};

// A median, and an interval that holds the true one with 95% confidence. With fewer than six
// samples the interval is their range, and the confidence less.
struct Estimate {
  double seconds = 0;
  double low = 0;
  double high = 0;
};

Estimate Summarize(std::vector<double> samples);

struct Measurement {
  std::string config;
  std::string program_hash;
  std::vector<double> samples;
  double pack_seconds = 0;
  Conditions conditions;
  // The samples are in so many equal parts, each taken on buffers of its own.
  int heats = 1;
};

// Configs that were timed in turns.
struct Comparison {
  std::vector<Measurement> measurements;
  size_t winner = 0;
  bool is_final = false;
  // Which of them is the default, in finals.
  std::optional<size_t> baseline;
};

// A config and its time, as the commands print it.
struct Record {
  std::string workload;
  std::string device;
  int threads = 1;
  std::string isa;
  std::string cache;
  std::string config;
  Estimate time;
  double gflops = 0;
  std::string measured_at;

  // False while the config only leads a search that has had no finals.
  bool is_final = true;
  double pack_seconds = 0;
  // From the same comparison, or 0.
  double default_seconds = 0;
  std::string program_hash;
  // Whether the config is known to compile to other code now, and the CompilerId that last tried.
  bool is_out_of_date = false;
  std::string checked_by;
  std::string fingerprint;
  int generator = 0;
  std::string task_id;
  // Empty for a CPU.
  std::string gpu;
  std::string driver;
  std::string timer;
  Conditions conditions;
};

}  // namespace tiletune
