#include <algorithm>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/cli/package_files.h"
#include "tuner/cli/package_runner.h"
#include "tuner/cli/tensor_files.h"
#include "tuner/model/estimate.h"
#include "tuner/report/profile_page.h"

namespace tiletune {
namespace {

constexpr size_t kSlowestListed = 5;

model::Profile Measure(const Arguments& a, std::vector<PackagedModel> builds) {
  const fb::ModelT& ports = builds.front().model;
  const Tensors inputs = WithStandIns(ReadInputs(a, ports), ports);
  PackageRunner runner(a, std::move(builds), inputs);
  return ValueOrThrow(MeasureProfile(runner.build(), runner.AwaitTurn(), Describe(runner.devices()),
                                     a.seconds.value_or(kUsualTimingSeconds)));
}

// With no machine to choose for, the options must leave one build.
model::Profile EstimateCost(const Arguments& a, std::vector<PackagedModel> builds) {
  if (!a.agents.empty() || !a.inputs.empty() || a.seconds)
    throw InputError("--static runs nothing; leave out --agent, --input and --time");
  std::vector<std::string> devices;
  for (const PackagedModel& build : builds)
    devices.push_back(fmt::format("{}: {}", devices.size() + 1, build.model.device));
  const DeviceName wanted = ParseDeviceName(a.request.device);
  std::erase_if(builds, [&](const PackagedModel& build) {
    const DeviceName own = ParseDeviceName(Split(build.model.device, '(').front());
    const bool is_named = own.selector.starts_with(wanted.selector) &&
                          (wanted.label.empty() || Lowercase(own.label) == Lowercase(wanted.label));
    return (!a.request.device.empty() && !is_named) ||
           std::cmp_not_equal(a.request.threads.value_or(build.model.threads), build.model.threads);
  });
  if (builds.empty()) throw InputError("no build is for that; there are: {}", Join(devices, "; "));
  if (builds.size() > 1)
    Note("this is the first build that suits; --build picks among " + Join(devices, "; "));
  const model::Profile profile = model::EstimateProfile(builds.front(), Log::ForReading(a.db));
  if (profile.is_guessed)
    Warn(
        fmt::format("'{}' has no times from this device, so its speed is guessed; run tune", a.db));
  return profile;
}

Json ToJson(const model::LayerProfile& layer, size_t step) {
  const bool is_product = !layer.workload.empty();
  return {{"step", step},
          {"name", layer.name},
          {"kind", layer.kind},
          {"backend", layer.backend},
          {"seconds", layer.seconds},
          {"source", layer.source},
          {"flops", layer.flops},
          {"bytes", layer.bytes},
          {"share_of_limit", OrNull(layer.ShareOfLimit())},
          {"bound_by", !layer.ShareOfLimit() ? Json() : Json(layer.BoundBy())},
          {"tuned", is_product ? Json(layer.is_tuned) : Json()},
          {"workload", is_product ? Json(layer.workload) : Json()},
          {"config", is_product ? Json(layer.config) : Json()},
          {"reads", layer.reads}};
}

Json ToJson(const Arguments& a, const model::Profile& profile) {
  const auto measured = [&](double seconds) {
    return profile.is_measured ? Json(seconds) : Json();
  };
  Json answer = {{"file", a.file.empty() ? Json() : Json(a.file)},
                 {"model", profile.model},
                 {"device", profile.device},
                 {"estimated", !profile.is_measured},
                 {"seconds", profile.latency.seconds},
                 {"seconds_low", measured(profile.latency.low)},
                 {"seconds_high", measured(profile.latency.high)},
                 {"frames_per_second", 1 / profile.latency.seconds},
                 {"layers", Json::array()}};
  for (size_t step = 0; step < profile.layers.size(); ++step)
    answer["layers"].push_back(ToJson(profile.layers[step], step));
  if (!a.slower_than_seconds) return answer;
  answer["slow_layers"] = Json::array();
  for (const size_t step : profile.SlowerThan(*a.slower_than_seconds)) {
    Json& row = answer["slow_layers"].emplace_back(ToJson(profile.layers[step], step));
    row["try"] = Suggest(profile.layers[step]);
  }
  return answer;
}

void Print(const Arguments& a, const model::Profile& profile) {
  fmt::print("{} on {}: {}{}, {} frames a second\n", Printable(profile.model),
             Printable(profile.device), profile.is_measured ? "" : "an estimated ",
             FormatSeconds(profile.latency.seconds), FormatGflops(1 / profile.latency.seconds));
  std::vector<size_t> steps = profile.SlowerThan(a.slower_than_seconds.value_or(0));
  if (a.slower_than_seconds) {
    fmt::print("{} of {} over {}\n", steps.size(), Count(std::ssize(profile.layers), "layer"),
               FormatSeconds(*a.slower_than_seconds));
  } else {
    steps.resize(std::min(steps.size(), kSlowestListed));
  }
  Table table = {
      {"step", "layer", "kind", "on", "time", "of limit", a.slower_than_seconds ? "try" : ""}};
  for (const size_t step : steps) {
    const model::LayerProfile& layer = profile.layers[step];
    const std::optional<double> share = layer.ShareOfLimit();
    table.push_back({std::to_string(step), layer.name, layer.kind, layer.backend,
                     FormatSeconds(layer.seconds),
                     share ? fmt::format("{:.0f}%", 100 * *share) : "",
                     a.slower_than_seconds ? Suggest(layer) : ""});
  }
  if (!steps.empty()) PrintTable(table, "  ");
  if (!a.file.empty()) Note("wrote " + a.file);
}

int ShowProfile(const Arguments& a) {
  OutputGuard(a).Claim(a.file, FileKind::kOther);
  const PackageFile file(a.model);
  const model::Profile profile = (a.is_static ? EstimateCost : Measure)(a, file.Builds(a));
  if (profile.layers.empty()) throw InputError("the model computes nothing, so it has no profile");
  if (!a.file.empty()) WriteFile(a.file, WriteProfilePage(profile, a.slower_than_seconds));
  a.json ? PrintJson(ToJson(a, profile)) : Print(a, profile);
  return 0;
}

}  // namespace

Command ModelPerfCommand() {
  return {"model perf",
          "Time a package layer by layer, or estimate that, and write it as an HTML page",
          "model perf model.ttpkg -o perf.html --slower-than 100us",
          {Takes::kPackage, Takes::kOutputFile, Takes::kProfiling, Takes::kRunning, Takes::kAgent,
           Takes::kPatience, Takes::kLog, Takes::kJson},
          ShowProfile};
}

}  // namespace tiletune
