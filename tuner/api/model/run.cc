#include "tuner/api/model/run.h"

#include "common/files.h"
#include "common/interrupt.h"
#include "common/npy.h"
#include "tuner/api/model/model_stream.h"
#include "tuner/api/model/package_file.h"
#include "tuner/api/model/package_runner.h"
#include "tuner/api/output_guard.h"
#include "tuner/api/tensor_files.h"
#include "tuner/model/backend/at_sizes.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::api {
namespace {

std::string Describe(const model::Departure& departure) {
  const model::Difference& d = departure.difference;
  return std::isfinite(d.error) ? fmt::format("'{}' is off by {:.3g}% of its largest value: {}",
                                              departure.tensor, 100 * d.error, d.detail)
                                : fmt::format("in '{}', {}", departure.tensor, d.detail);
}

std::optional<Failure> FailureOf(const model::CheckResult& check) {
  if (!check.first_departure) return std::nullopt;
  if (check.step > 0)
    return Failure{Fault::kWrongResult,
                   fmt::format("at step {}, {}", check.step + 1, Describe(check.output))};
  return Failure{
      Fault::kWrongResult,
      fmt::format("{}; the first layer that departs is '{}', where {}{}", Describe(check.output),
                  check.first_departure->node, Describe(*check.first_departure),
                  check.is_by_layer ? ", beyond what quantising explains" : "")};
}

}  // namespace

std::string Describe(const model::CheckResult& check) {
  const std::string margin = fmt::format("off by {:.2g}% at most, where {:g}% is allowed",
                                         100 * check.max_error, 100 * check.tolerance);
  if (!check.is_by_layer) return margin;
  return fmt::format(
      "each layer is within a step of quantising, and beyond that {}; those steps add up, so that "
      "{}",
      margin, Describe(check.output));
}

ModelRun RunBuilds(const RunModelOptions& options, std::vector<PackagedModel> builds,
                   std::vector<Tensors> inputs, std::optional<model::OnnxGraph> reference,
                   const Context& context) {
  const InterruptScope scope(context.cancel);
  const PackagedModel sized = SizeBuilds(builds, inputs.front());
  std::optional<model::ModelCheck> check;
  if (reference) check.emplace(std::move(*reference), sized, inputs.front());
  const Tensors first = check ? check->inputs() : WithStandIns(inputs.front(), sized.model);
  for (Tensors& step : inputs) step.insert(first.begin(), first.end());
  PackageRunner runner(options, std::move(builds), first, context);
  ModelRun run{runner.build().name, sized.model, runner.devices()};
  // Keeps the value, or else the failure.
  const auto take = [&]<typename T>(OrFailure<T> outcome, T& value) {
    if (const auto* failure = std::get_if<Failure>(&outcome)) run.failure = *failure;
    if (!run.failure) value = std::get<T>(std::move(outcome));
    return !run.failure;
  };

  model::ModelBench& bench = runner.AwaitTurn();
  if (!take(bench.Run(), run.outputs)) return run;
  run.build = bench.build().model;
  if (check) {
    run.check = check->Judge(bench, run.build, run.outputs, options.tolerance);
    for (const std::string& weakness :
         options.steps ? std::vector<std::string>() : check->ListWeaknesses())
      context.Warn(weakness);
    run.failure = FailureOf(*run.check);
  }
  if (options.steps) {
    const std::vector<Tensors> steps = model::ModelStream(bench).Run(inputs);
    run.outputs = StackSteps(steps, run.build);
    for (fb::PortT& port : run.build.outputs) port.shape = run.outputs.at(port.name).shape;
    if (check && !run.failure) {
      check->JudgeSteps(inputs, steps, *run.check);
      run.failure = FailureOf(*run.check);
    }
  }
  if (run.failure) return run;
  fb::SamplesT samples;
  if (!take(bench.Time(options.seconds.value_or(kUsualTimingSeconds)), samples)) return run;
  run.time = Summarize(samples.seconds);
  run.submit_seconds = samples.submit_seconds;
  return run;
}

ModelRun RunModel(const RunModelOptions& options, const Context& context) {
  const InterruptScope scope(context.cancel);
  if (options.tolerance && options.check.empty())
    throw InputError("--tolerance is for --check; add that, or leave it out");
  const PackageFile file(options.package);
  std::vector<PackagedModel> builds = file.Builds(options.name, options.build);
  std::vector<Tensors> given = options.steps
                                   ? ReadSteps(options.inputs, builds.front().model, context)
                                   : std::vector{ReadInputs(options.inputs, builds.front().model,
                                                            !options.outputs.empty(), context)};
  const std::map<std::string, std::string> files =
      ParseFiles(options.outputs, builds.front().model.outputs, "--output");
  std::vector<std::string> read = options.inputs;
  read.insert(read.end(), {options.package, options.check});
  OutputGuard guard(read, options);
  std::optional<model::OnnxGraph> reference;
  if (!options.check.empty())
    guard.ProtectExternalData(reference.emplace(model::ReadOnnx(options.check)).external_data);
  for (const auto& [name, path] : files) guard.Claim(path, FileKind::kArray);

  ModelRun result =
      RunBuilds(options, std::move(builds), std::move(given), std::move(reference), context);
  // A wrong output is worth a look, but not the loss of the input that it would replace.
  FileUpdate update;
  for (const auto& [name, path] : files) {
    if (!result.outputs.empty() && !(result.failure && guard.IsRead(path)))
      update.Add(path, FormatNpy(result.outputs.at(name)));
  }
  update.Commit();
  return result;
}

Json ToJson(const ModelRun& run) {
  const auto time = [&](double Estimate::* field) {
    return run.time ? Json(*run.time.*field) : Json();
  };
  const std::vector<double>& submissions = run.submit_seconds;
  const std::optional<model::CheckResult>& check = run.check;
  Json outputs = Json::array();
  for (const fb::PortT& port : run.build.outputs)
    outputs.push_back(
        {{"name", port.name}, {"type", TraitsOf(ElementOf(port)).name}, {"shape", port.shape}});
  return {{"model", run.name},
          {"device", run.devices.main().name},
          {"build", run.build.device},
          {"threads", run.devices.cpu.target.threads},
          {"outcome", run.failure ? Name(run.failure->fault) : "ok"},
          {"detail", run.failure ? run.failure->detail : ""},
          {"seconds", time(&Estimate::seconds)},
          {"seconds_low", time(&Estimate::low)},
          {"seconds_high", time(&Estimate::high)},
          {"submissions", submissions.size()},
          {"longest_submit_seconds",
           submissions.empty() ? Json() : Json(std::ranges::max(submissions))},
          {"outputs", outputs},
          {"max_error", check ? Json(check->max_error) : Json()},
          {"tolerance", check ? Json(check->tolerance) : Json()},
          {"by_layer", check ? Json(check->is_by_layer) : Json()},
          {"output_error", check ? Json(check->output.difference.error) : Json()},
          {"first_departure",
           check && check->first_departure ? Json(check->first_departure->node) : Json()}};
}

}  // namespace tiletune::api
