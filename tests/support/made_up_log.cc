#include "tests/support/made_up_log.h"

#include <fmt/core.h>

#include <cmath>

namespace tiletune {
namespace {

constexpr int kSamples = 9;

Measurement Measure(int trial, double seconds, double noise, const Conditions& conditions) {
  Measurement measurement{MadeUpConfig(trial), fmt::format("{:032x}", trial)};
  measurement.conditions = conditions;
  for (int i = -kSamples / 2; i <= kSamples / 2; ++i)
    measurement.samples.push_back(seconds * (1 + noise * i / (kSamples / 2.0)));
  return measurement;
}

}  // namespace

DeviceFacts MadeUpBoard(const std::string& label, int khz) {
  DeviceFacts facts{.label = label, .arch = "aarch64"};
  for (int core = 0; core < 2; ++core) {
    facts.files["/proc/cpuinfo"] +=
        fmt::format("processor\t: {}\nCPU implementer\t: 0x41\nCPU part\t: 0xd0b\n\n", core);
    facts.files[fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/cpuinfo_max_freq", core)] =
        std::to_string(khz);
  }
  return facts;
}

Task MadeUpTask(const std::string& workload, const DeviceFacts& facts, int threads) {
  return {ParseWorkloads(workload).front(), SelectDevice(facts, {.threads = threads})};
}

std::string MadeUpConfig(int trial) {
  return fmt::format("tile_m=8x{},tile_n=4x{},tile_k={}x2,group=1,prefetch=none", 1 + trial % 4,
                     4 + 4 * (trial / 4 % 3), 16 + trial / 12);
}

void LogMadeUpSearch(Log& log, const Task& task, const MadeUpSearch& search) {
  const RunId run = log.BeginRun(task, {.strategy = "auto"});
  log.AppendLimits(run, {.flops = 32e9, .cache_bandwidth = 40e9, .memory_bandwidth = 8e9});
  const double best_seconds = task.workload->Flops() / search.gflops / 1e9;
  const int last = search.first_trial + search.trials - 2;
  Conditions conditions{.unit = task.device.facts.label, .celsius = 40};
  const Measurement usual = Measure(0, 2 * best_seconds, search.noise, conditions);
  log.Append(run, {usual.config, 2 * best_seconds, conditions}, Comparison{{usual}});

  for (int trial = search.first_trial; trial <= last; ++trial) {
    conditions.celsius = 40 + 30 * std::tanh(trial / 50.0);
    if (!search.message.empty() && trial % 7 == 0 && trial != last) {
      log.Append(run, {MadeUpConfig(trial), Failure{Fault::kCrash, search.message}, conditions},
                 {});
      continue;
    }
    const double seconds = best_seconds * (trial == last ? 1 : 2.1 + trial % 4);
    const Comparison duel{{Measure(trial, seconds, search.noise, conditions), usual},
                          trial == last ? 0U : 1U};
    log.Append(run, {MadeUpConfig(trial), seconds, conditions}, duel);
  }
  log.AppendFinals(run,
                   {{Measure(last, best_seconds, search.noise, conditions), usual}, 0, true, 1},
                   search.trials, /*converged=*/true);
}

void LogMadeUpSearch(const std::string& path, const Task& task, const MadeUpSearch& search) {
  Log log = Log::ForWriting(path);
  LogMadeUpSearch(log, task, search);
}

}  // namespace tiletune
