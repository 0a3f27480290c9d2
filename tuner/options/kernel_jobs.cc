#include "common/text.h"
#include "tuner/options/jobs.h"
#include "tuner/search/strategy.h"

namespace tiletune::opt {
namespace {

// Schedulers count from 0 or from 1, so 0 stands for N.
api::Shard ParseShard(const std::string& text) {
  const std::vector<std::string> parts = Split(Normalize(text), '/');
  const int64_t index = ParseInteger(parts.front()).value_or(-1);
  const int64_t count = ParseInteger(parts.back()).value_or(0);
  if (parts.size() != 2 || count < 1 || index < 0 || index > count) {
    throw InputError("cannot use --shard {}; write I/N, with I from 1 to N (or from 0 to N-1)",
                     text);
  }
  return {(index == 0 ? count : index) - 1, count};
}

OptionList WorkloadArguments(api::WorkloadOptions& options) {
  return OptionList().List("workload", options.workloads, "",
                           "Such as dense:m=8,n=64,k=256, or a .csv, .toml or .onnx file");
}

OptionList ConfigOption(std::optional<std::string>& config) {
  return OptionList().Text("--config", config, "CONFIG",
                           "Such as tile_m=3,tile_n=5 (default: the log's best)");
}

OptionList OverrideOptions(api::SpaceOptions& options) {
  OptionList list;
  list.List("--split", options.splits, "NAME:KEY=VALUE,...",
            "Redefine a split's outputs, policy, values, max or tails");
  return list.List("--pin", options.pins, "KNOB=VALUE", "Hold a knob at one value");
}

OptionList DeviceAndModelGroups(api::WorkloadOptions& options) {
  return DeviceGroup(options).Add(ModelGroup(options));
}

}  // namespace

OptionList ForDevices(api::DevicesOptions& options) {
  OptionList list = SnapshotOption(options);
  list.Text("--save-snapshot", options.save_snapshot, "FILE",
            "Save the device to a file, to compile for it later");
  return list.Add(LogOption(options.db)).Add(AgentGroup(options));
}

OptionList ForDoctor(api::DoctorOptions& options) {
  OptionList list;
  list.Flag("--benchmark", options.benchmark, "Also time a fixed small set of kernels");
  list.Text("-o,--output", options.output, "FILE", "The report (default: tiletune-doctor.json)");
  return list.Add(AgentGroup(options));
}

OptionList ForSpace(api::SpaceOptions& options) {
  OptionList list = WorkloadArguments(options).Required();
  list.Add(OverrideOptions(options)).Add(SnapshotOption(options));
  return list.Add(DeviceAndModelGroups(options)).Add(AgentGroup(options));
}

OptionList ForTune(api::TuneOptions& options) {
  OptionList list = WorkloadArguments(options);
  list.Number("--trials", options.trials, 1, 1'000'000'000,
              "Stop when the log holds N trials of a workload (default: when gains stop)");
  list.Quantity("--time", options.seconds, ParseDuration, "TIME",
                "Search each workload for this long, as in 30s");
  list.Quantity("--total-time", options.total_seconds, ParseDuration, "TIME",
                "Share this time among all the workloads (default for a model: up to 90s)");
  list.Choice("--strategy", options.strategy, StrategyNames(), "How to search (default: auto)");
  list.Number("--seed", options.seed, 0, INT64_MAX, "The search's random seed");
  list.Number("--jobs", options.jobs, 1, 1024,
              "Parallel compiles (default: 4, or one for each agent)");
  list.Single("--shard", "I/N", "Tune only the Ith of N shares of the workloads",
              [&](const std::string& text) { options.shard = ParseShard(text); });
  list.Flag("--check-only", options.check_only,
            "Check every config, or --trials of them at random; time and log nothing");
  list.Flag("--remeasure", options.remeasure, "Time the logged winners again, and search no more");
  list.Flag("--imported", options.imported, "Also tune the workloads that db import has found");
  list.Flag("--any-m", options.any_m,
            "Tune for one function that takes any m; name the usual ones, as in m=1/8/128");
  list.Add(OverrideOptions(options)).Add(DeviceAndModelGroups(options));
  return list.Add(AgentGroup(options)).Add(WaitingGroup(options));
}

OptionList ForRun(api::RunOptions& options) {
  OptionList list = WorkloadArguments(options).Required().Add(ConfigOption(options.config));
  list.List("--input", options.inputs, "NAME=F.npy",
            "Your own input, such as data, weight, bias or query; a scale or a zero point may be a "
            "number (default: random values)");
  list.List("--output", options.outputs, "out=F.npy", "Save the result");
  return list.Add(DeviceAndModelGroups(options))
      .Add(AgentGroup(options))
      .Add(WaitingGroup(options));
}

OptionList ForShow(api::ShowOptions& options) {
  OptionList list = WorkloadArguments(options).Required();
  list.Choice("--emit", options.emit, {"loops", "llvm", "asm", "glsl", "spirv", "program"},
              "What to print (default: loops)");
  list.Add(ConfigOption(options.config)).Add(SnapshotOption(options));
  return list.Add(DeviceAndModelGroups(options)).Add(AgentGroup(options));
}

OptionList ForBest(api::BestOptions& options) {
  OptionList list = WorkloadArguments(options);
  list.Flag("--nearest", options.nearest,
            "For a workload with no result, offer the config of the closest shape");
  list.Text("--baseline", options.baseline, "FILE",
            "List what is slower than in this older log, and exit 1 if anything is");
  list.Quantity("--max-regression", options.max_regression, ParsePercentage, "PERCENT",
                "The slowdown that --baseline allows (default: 5%)");
  return list.Add(DeviceAndModelGroups(options));
}

OptionList ForExport(api::ExportOptions& options) {
  OptionList list = WorkloadArguments(options).Required();
  list.Text("--name", options.name, "NAME", "The name of the library and its functions").Required();
  list.Text("-o,--output", options.folder, "DIR", "The folder to write to").Required();
  list.Choice("--abi", options.abi, AbiNames(), "The system to link for (default: the device's)");
  list.Flag("--any-m", options.any_m, "Export one function that takes any m");
  list.Add(RequireTunedOption(options.require_tuned)).Add(ConfigOption(options.config));
  list.Add(SnapshotsOption(options));
  return list.Add(DeviceGroup(options, &options)).Add(ModelGroup(options)).Add(AgentGroup(options));
}

OptionList ForReport(api::ReportOptions& options) {
  OptionList list = WorkloadArguments(options);
  list.Text("-o,--output", options.output, "FILE", "The page to write (default: report.html)");
  return list.Add(LogOption(options.db)).Add(ModelGroup(options));
}

}  // namespace tiletune::opt
