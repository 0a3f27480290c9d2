#include "tuner/cli/options.h"

#include "common/error.h"
#include "common/text.h"

namespace tiletune::cli {
namespace {

constexpr const char* kSnapshotHelp = "A device in a file, in place of an agent";

// The name is the model's own text, and may hold anything.
std::pair<std::string, std::string> SplitAtLastEquals(const std::string& text) {
  const size_t equals = std::min(text.rfind('='), text.size());
  return {std::string(Trim(text.substr(0, equals))),
          text.substr(std::min(equals + 1, text.size()))};
}

int64_t ExtentIn(const std::string& text) { return ParseInteger(Trim(text)).value_or(-1); }

void SetDim(model::DimRanges& dims, const std::string& text) {
  const auto [name, value] = SplitAtLastEquals(text);
  const size_t dots = value.find("..");
  const model::DimRange range{ExtentIn(value.substr(0, dots)),
                              ExtentIn(dots == std::string::npos ? value : value.substr(dots + 2))};
  if (name.empty() || range.low < 0 || range.high < std::max<int64_t>(range.low, 1) ||
      range.high > INT32_MAX) {
    throw InputError("cannot use --dim {}; write NAME=N, with N from 1 to {}, or NAME=MIN..MAX",
                     text, INT32_MAX);
  }
  const model::DimRange& kept = dims.emplace(name, range).first->second;
  if (kept.low != range.low || kept.high != range.high)
    throw InputError("--dim {} is given twice; keep one", name);
}

void AddUsual(api::ModelOptions& options, const std::string& text) {
  const auto [name, values] = SplitAtLastEquals(text);
  for (const std::string& value : Split(values, '/')) {
    if (name.empty() || options.usual[name].emplace_back(ExtentIn(value)) < 0)
      throw InputError("cannot use --usual {}; write NAME=N, or several as in NAME=16/128", text);
  }
}

}  // namespace

void AddLog(Parser& p, std::string& db) {
  p.Text("--db", db, "FILE", "The log (default: $TILETUNE_DB, else tiletune.db)");
}

void AddOutput(Parser& p, std::string& file) {
  p.Text("-o,--output", file, "FILE", "The file to write");
}

void AddPackage(Parser& p, std::string& package) {
  p.Text("package", package, "", "A .ttpkg file from model compile or model link").Required();
}

void AddConfig(Parser& p, std::optional<std::string>& config) {
  p.Text("--config", config, "CONFIG",
         "Such as tile_m=3,tile_n=5 (default: the log's best, else the default)");
}

void AddRequireTuned(Parser& p, bool& require_tuned) {
  p.Flag("--require-tuned", require_tuned, "Exit 1 rather than use a default config");
}

void AddAnyM(Parser& p, bool& any_m) {
  p.Flag("--any-m", any_m, "One function for every m; name the usual ones, as m=1/8/128");
}

void AddAgents(Parser& p, api::DeviceOptions& options) {
  p.List("--agent", options.agents, "AGENT",
         "A pairing file, HOST:PORT, adb://[SERIAL] or ssh://[USER@]HOST[:PORT]; may be "
         "repeated (default: this machine)");
  p.Text("--credentials", options.credentials, "FILE", "The pairing file for HOST:PORT");
  p.Flag("--insecure", options.insecure, "Connect with no TLS and no token");
}

void AddPatience(Parser& p, api::DeviceOptions& options) {
  p.Quantity("--cool-time", options.rest.cool_seconds, ParseWait, "30s",
             "The longest wait for a throttled device to cool (default: 60s)");
  p.Number("--min-battery", options.rest.least_battery_percent, 0, 100,
           "Pause below this percentage, or a third of it while charging (default: 15)");
  p.Quantity("--reconnect-time", options.reconnect_seconds, ParseWait, "30s",
             "How long to keep trying when every agent is lost (default: 20s)");
}

void AddSnapshot(Parser& p, api::DeviceOptions& options) {
  p.Text("--snapshot", options.snapshot, "FILE", kSnapshotHelp);
}

void AddDevice(Parser& p, api::DeviceOptions& options, api::ExportOptions* several) {
  const auto add = [&](const char* name, std::string& one, auto list, const char* type,
                       const std::string& help) {
    several != nullptr ? p.List(name, several->*list, type, help + "; several make a variant each")
                       : p.Text(name, one, type, help);
  };
  add("--device", options.request.device, &api::ExportOptions::devices, "[LABEL/]D", kDeviceHelp);
  p.Number("--threads", options.request.threads, 1, 1024,
           "Default: 1, or every core that is named");
  add("--isa", options.request.isa, &api::ExportOptions::isas, "NAME",
      "Use no more than sse2, sse4, avx2, avx512, vfp, neon or neonfma, and any extensions named, "
      "as in avx512+vnni or neon+dotprod");
  if (several != nullptr)
    add("--snapshot", options.snapshot, &api::ExportOptions::snapshots, "FILE", kSnapshotHelp);
  p.Choice("--cache", options.cache, {"warm", "cold"},
           "Whether weights are in cache when timed (default: warm, but for a large model)");
  AddLog(p, options.db);
}

void AddDims(Parser& p, api::ModelOptions& options) {
  p.Repeated("--dim", "NAME=N",
             "The value of a model's symbolic dimension, or its bounds as MIN..MAX",
             [&](const std::string& text) { SetDim(options.dims, text); });
}

void AddModelOptions(Parser& p, api::ModelOptions& options) {
  AddDims(p, options);
  p.Repeated("--usual", "NAME=N/N", "The sizes that matter most, of a dimension that has bounds",
             [&](const std::string& text) { AddUsual(options, text); });
  p.Repeated("--state", "OUT=IN", "Keep an output in the runtime, as that input of the next run",
             [&](const std::string& text) { options.states.push_back(text); });
  p.Flag("--strict-math", options.strict_math, "Keep only the rewrites that are exact");
  p.Flag("--fast-math", options.fast_math,
         "Allow rewrites that can be worse than rounding, such as Winograd's");
  p.Quantity("--max-workspace", options.max_workspace, ParseSize, "4MiB",
             "The most memory for what lies between a model's layers, at some cost in speed");
}

void AddDumpPasses(Parser& p, api::ModelOptions& options) {
  p.Text("--dump-passes", options.dump_passes, "DIR", "Write the graph there after each pass");
}

void AddWorkloads(Parser& p, api::WorkloadOptions& options, bool are_required) {
  p.List("workload", options.workloads, "",
         "Such as dense:m=8,n=64,k=256, or a .csv or .onnx file of them");
  if (are_required) p.Required();
  AddModelOptions(p, options);
}

void AddOverrides(Parser& p, api::SpaceOptions& options) {
  p.List("--split", options.splits, "NAME:KEY=VALUE,...",
         "Redefine a split: outputs, policy, values, max, tails");
  p.List("--pin", options.pins, "KNOB=VALUE", "Fix a knob");
}

}  // namespace tiletune::cli
