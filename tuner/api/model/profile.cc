#include "common/files.h"
#include "common/interrupt.h"
#include "tuner/api/model/package_file.h"
#include "tuner/api/model/package_runner.h"
#include "tuner/api/model/run.h"
#include "tuner/api/output_guard.h"
#include "tuner/api/tensor_files.h"
#include "tuner/model/estimate.h"
#include "tuner/report/profile_page.h"

namespace tiletune::api {
namespace {

model::Profile Measure(const ProfileOptions& options, std::vector<PackagedModel> builds,
                       const Context& context) {
  const Tensors given = ReadInputs(options.inputs, builds.front().model, false, context);
  const Tensors inputs = WithStandIns(given, SizeBuilds(builds, given).model);
  PackageRunner runner(options, std::move(builds), inputs, context);
  model::ModelBench& bench = runner.AwaitTurn();
  const double seconds = options.seconds.value_or(kUsualTimingSeconds);
  ValueOrThrow(bench.Run());
  const fb::SamplesT calls = ValueOrThrow(bench.Time(seconds));
  const std::vector<fb::SamplesT> steps = ValueOrThrow(bench.TimeSteps(seconds));

  model::Profile profile =
      model::OutlineProfile(bench.build(), model::Remembering([&](bool of_gpu, const DType& dtype) {
                              return bench.ReadLimits(of_gpu, dtype);
                            }));
  profile.device = Describe(runner.devices());
  profile.is_measured = true;
  profile.latency = Summarize(calls.seconds);
  for (size_t i = 0; model::LayerProfile & layer : profile.layers) {
    layer.seconds = Summarize(steps[i++].seconds).seconds;
    layer.source = "measured";
  }
  return profile;
}

// With no machine to choose for, the options must leave one build.
model::Profile EstimateOnly(const ProfileOptions& options, std::vector<PackagedModel> builds,
                            const Context& context) {
  if (!options.agents.empty() || !options.inputs.empty() || options.seconds)
    throw InputError("--static runs nothing; leave out --agent, --input and --time");
  std::vector<std::string> devices;
  for (const PackagedModel& build : builds)
    devices.push_back(fmt::format("{}: {}", devices.size() + 1, build.model.device));
  const DeviceName wanted = ParseDeviceName(options.request.device);
  std::erase_if(builds, [&](const PackagedModel& build) {
    const DeviceName own = ParseDeviceName(Split(build.model.device, '(').front());
    const bool is_named = own.selector.starts_with(wanted.selector) &&
                          (wanted.label.empty() || Lowercase(own.label) == Lowercase(wanted.label));
    return (!options.request.device.empty() && !is_named) ||
           std::cmp_not_equal(options.request.threads.value_or(build.model.threads),
                              build.model.threads);
  });
  if (builds.empty())
    throw InputError("no build matches --device and --threads; the builds are: {}",
                     Join(devices, "; "));
  if (builds.size() > 1)
    context.Note("using the first build that matches; --build picks among " + Join(devices, "; "));
  const model::Profile profile =
      model::EstimateProfile(builds.front(), Log::ForReading(options.db));
  if (profile.is_guessed)
    context.Warn(fmt::format(
        "'{}' has no times from this device, so its speed is guessed; run tune", options.db));
  return profile;
}

Json LayerToJson(const model::LayerProfile& layer, size_t step) {
  const bool is_product = !layer.workload.empty();
  return {{"step", step},
          {"name", layer.name},
          {"module", layer.module.empty() ? Json() : Json(layer.module)},
          {"kind", layer.kind},
          {"operators", layer.operators},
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

}  // namespace

model::Profile ProfileModel(const ProfileOptions& options, const Context& context) {
  const InterruptScope scope(context.cancel);
  std::vector<std::string> read = options.inputs;
  read.push_back(options.package);
  OutputGuard(read, options).Claim(options.output, FileKind::kOther);
  const PackageFile file(options.package);
  model::Profile profile = (options.is_static ? EstimateOnly : Measure)(
      options, file.Builds(options.name, options.build), context);
  if (profile.layers.empty()) throw InputError("the model computes nothing, so it has no profile");
  if (!options.output.empty())
    WriteFile(options.output, WriteProfilePage(profile, options.slower_than_seconds));
  return profile;
}

Json ToJson(const ProfileOptions& options, const model::Profile& profile) {
  const auto measured = [&](double seconds) {
    return profile.is_measured ? Json(seconds) : Json();
  };
  Json answer = {{"file", options.output.empty() ? Json() : Json(options.output)},
                 {"model", profile.model},
                 {"device", profile.device},
                 {"estimated", !profile.is_measured},
                 {"seconds", profile.latency.seconds},
                 {"seconds_low", measured(profile.latency.low)},
                 {"seconds_high", measured(profile.latency.high)},
                 {"frames_per_second", 1 / profile.latency.seconds},
                 {"layers", Json::array()}};
  for (size_t step = 0; step < profile.layers.size(); ++step)
    answer["layers"].push_back(LayerToJson(profile.layers[step], step));
  if (!options.slower_than_seconds) return answer;
  answer["slow_layers"] = Json::array();
  for (const size_t step : profile.SlowerThan(*options.slower_than_seconds)) {
    Json& row = answer["slow_layers"].emplace_back(LayerToJson(profile.layers[step], step));
    row["try"] = Suggest(profile.layers[step]);
  }
  return answer;
}

}  // namespace tiletune::api
