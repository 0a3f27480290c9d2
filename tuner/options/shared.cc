#include "tuner/options/shared.h"

#include "common/error.h"
#include "common/text.h"

namespace tiletune::opt {
namespace {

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

OptionList LogOption(std::string& db) {
  return OptionList().Text("--db", db, "FILE",
                           "The log of results (default: $TILETUNE_DB, else tiletune.db)");
}

OptionList OutputOption(std::string& file) {
  return OptionList().Text("-o,--output", file, "FILE", "The file to write");
}

OptionList SnapshotOption(api::DeviceOptions& options) {
  return OptionList().Text("--snapshot", options.snapshot, "FILE",
                           "Use a saved device in place of an agent");
}

OptionList SnapshotsOption(api::SeveralDevices& several) {
  return OptionList().List(
      "--snapshot", several.snapshots, "FILE",
      "Use a saved device in place of an agent. Repeat this, --device or --isa "
      "to serve several devices at once");
}

OptionList RequireTunedOption(bool& require_tuned) {
  return OptionList().Flag("--require-tuned", require_tuned, "Fail if a kernel has not been tuned");
}

OptionList DimOption(api::ModelOptions& options) {
  return OptionList().Repeated("--dim", "NAME=N",
                               "The value of a symbolic dimension, or its bounds as NAME=MIN..MAX",
                               [&](const std::string& text) { SetDim(options.dims, text); });
}

OptionList AgentGroup(api::DeviceOptions& options) {
  OptionList list;
  list.List("--agent", options.agents, "AGENT",
            "adb://[SERIAL], ssh://[USER@]HOST[:PORT], a pairing file or HOST:PORT (default: this "
            "machine)");
  list.Text("--credentials", options.credentials, "FILE", "The pairing file for HOST:PORT");
  list.Flag("--insecure", options.insecure, "Connect with no TLS and no token");
  return OptionList().Add(list, "Agent options");
}

OptionList WaitingGroup(api::DeviceOptions& options) {
  OptionList list;
  list.Quantity("--cool-time", options.rest.cool_seconds, ParseWait, "TIME",
                "The longest wait for a throttled device to cool; 0 never waits (default: 60s)");
  list.Number("--min-battery", options.rest.least_battery_percent, 0, 100,
              "Pause below this percentage, or a third of it while charging (default: 15)");
  list.Quantity("--reconnect-time", options.reconnect_seconds, ParseWait, "TIME",
                "How long to keep trying when every agent is lost (default: 20s)");
  return OptionList().Add(list, "Waiting options");
}

OptionList ModelGroup(api::ModelOptions& options) {
  OptionList list = DimOption(options);
  list.Repeated("--usual", "NAME=N/N", "The most common sizes of a dimension that has bounds",
                [&](const std::string& text) { AddUsual(options, text); });
  list.List("--state", options.states, "OUT=IN",
            "Keep this output in the runtime, and feed it to this input at the next run");
  list.Flag("--strict-math", options.strict_math, "Apply only the rewrites that are exact");
  list.Flag("--fast-math", options.fast_math,
            "Also apply rewrites that can lose more than rounding does, such as Winograd's");
  model::Conversion& conversion = options.conversion;
  list.Choice("--weights", conversion.weights, {"f16", "q8", "q4"},
              "Round a float model's weights to this format");
  list.Choice("--precision", conversion.precision, {"f32", "f16", "bf16"},
              "The type in which a float model's products are computed (default: f32)");
  list.Choice(
      "--act", conversion.act, {"f32", "i8"},
      "The type of the data that meets weights in blocks (default: f32, or as the file allows)");
  list.Choice("--state-type", conversion.state, {"f32", "f16"},
              "The type in which a cache of floats is stored (default: as in the file)");
  list.Quantity("--max-workspace", options.max_workspace, ParseSize, "SIZE",
                "Limit the memory for intermediate tensors, as in 4MiB, at some cost in speed");
  return OptionList().Add(list, "Model options");
}

OptionList DeviceGroup(api::DeviceOptions& options, api::SeveralDevices* several) {
  OptionList list;
  const auto add = [&](const char* name, std::string& one, auto many, const char* type,
                       const std::string& help) {
    several != nullptr ? list.List(name, several->*many, type, help)
                       : list.Text(name, one, type, help);
  };
  add("--device", options.request.device, &api::SeveralDevices::devices, "[LABEL/]D",
      std::string(kDeviceHelp) + " (default: cpu, the fastest cluster)");
  list.Number("--threads", options.request.threads, 1, 1024,
              "How many threads a kernel uses (default: 1, or all of cpu:all or cpu:cores)");
  add("--isa", options.request.isa, &api::SeveralDevices::isas, "NAME",
      "The newest instructions to use: sse2, sse4, avx2, avx512, vfp, neon or neonfma, with any "
      "extensions, as in neon+dotprod");
  list.Choice("--cache", options.cache, {"warm", "cold"},
              "Whether weights are in cache when timed (default: warm; cold for a model with over "
              "8 MiB of weights)");
  return OptionList().Add(list.Add(LogOption(options.db)), "Device options");
}

}  // namespace tiletune::opt
