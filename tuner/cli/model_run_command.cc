#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/files.h"
#include "common/npy.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/cli/package_files.h"
#include "tuner/cli/package_runner.h"
#include "tuner/cli/tensor_files.h"
#include "tuner/model/check/check.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {
namespace {

struct Result {
  std::optional<Failure> failure;
  Tensors outputs;
  std::optional<Estimate> time;
  std::vector<double> submit_seconds;
  std::optional<model::CheckResult> check;
};

std::string Describe(const model::Departure& departure) {
  const model::Difference& d = departure.difference;
  return std::isfinite(d.error) ? fmt::format("'{}' is off by {:.2g}% of its largest value: {}",
                                              departure.tensor, 100 * d.error, d.detail)
                                : fmt::format("in '{}', {}", departure.tensor, d.detail);
}

std::optional<Failure> FailureOf(const model::CheckResult& check) {
  if (!check.first_departure) return std::nullopt;
  return Failure{
      Fault::kWrongResult,
      fmt::format("{}; the first layer that departs is '{}', where {}{}", Describe(check.output),
                  check.first_departure->node, Describe(*check.first_departure),
                  check.is_by_layer ? ", beyond what quantising explains" : "")};
}

std::string Describe(const model::CheckResult& check) {
  const std::string margin = fmt::format("off by {:.2g}% at most, where {:g}% is allowed",
                                         100 * check.max_error, 100 * check.tolerance);
  if (!check.is_by_layer) return margin;
  return fmt::format(
      "each layer is within a step of quantising, and beyond that {}; those steps add up, so that "
      "{}",
      margin, Describe(check.output));
}

Result Measure(const Arguments& a, PackageRunner& runner, std::optional<model::ModelCheck>& check) {
  model::ModelBench& bench = runner.AwaitTurn();
  OrFailure<Tensors> outputs = bench.Run();
  if (const auto* failure = std::get_if<Failure>(&outputs)) return {*failure};
  Result result{.outputs = std::get<Tensors>(std::move(outputs))};
  if (check) {
    result.check = check->Judge(bench, runner.build().model, result.outputs, a.tolerance);
    std::ranges::for_each(check->ListWeaknesses(), Warn);
    result.failure = FailureOf(*result.check);
  }
  if (result.failure) return result;
  const OrFailure<fb::SamplesT> samples =
      bench.Time(result.outputs, a.seconds.value_or(kUsualTimingSeconds));
  if (const auto* failure = std::get_if<Failure>(&samples)) return {*failure};
  result.time = Summarize(std::get<fb::SamplesT>(samples).seconds);
  result.submit_seconds = std::get<fb::SamplesT>(samples).submit_seconds;
  return result;
}

void Print(const Arguments& a, const PackagedModel& package, const model::ModelDevices& devices,
           const Result& result) {
  const std::vector<double>& submissions = result.submit_seconds;
  const Json longest = submissions.empty() ? Json() : Json(std::ranges::max(submissions));
  const std::string outcome(result.failure ? Name(result.failure->fault) : "ok");
  const auto time = [&](double Estimate::* field) {
    return result.time ? Json(*result.time.*field) : Json();
  };
  const std::optional<model::CheckResult>& check = result.check;
  Json outputs = Json::array();
  Table table;
  for (const fb::PortT& port : package.model.outputs) {
    const std::string type(TraitsOf(ElementOf(port)).name);
    outputs.push_back({{"name", port.name}, {"type", type}, {"shape", port.shape}});
    table.push_back(
        {"output", fmt::format("{}, {} {}", port.name, type, model::FormatDims(port.shape))});
  }
  if (a.json) {
    return PrintJson(
        {{"model", package.name},
         {"device", devices.main().name},
         {"build", package.model.device},
         {"threads", devices.cpu.target.threads},
         {"outcome", outcome},
         {"detail", result.failure ? result.failure->detail : ""},
         {"seconds", time(&Estimate::seconds)},
         {"seconds_low", time(&Estimate::low)},
         {"seconds_high", time(&Estimate::high)},
         {"submissions", submissions.size()},
         {"longest_submit_seconds", longest},
         {"outputs", outputs},
         {"max_error", check ? Json(check->max_error) : Json()},
         {"tolerance", check ? Json(check->tolerance) : Json()},
         {"by_layer", check ? Json(check->is_by_layer) : Json()},
         {"output_error", check ? Json(check->output.difference.error) : Json()},
         {"first_departure",
          check && check->first_departure ? Json(check->first_departure->node) : Json()}});
  }
  if (const std::optional<Estimate>& t = result.time)
    table.push_back({"time", fmt::format("{} ({} to {})", FormatSeconds(t->seconds),
                                         FormatSeconds(t->low), FormatSeconds(t->high))});
  if (!submissions.empty())
    table.push_back({"submissions", fmt::format("{} in the last run, the longest {}",
                                                submissions.size(), FormatSeconds(longest))});
  if (check && !result.failure) table.push_back({"check", Describe(*check)});
  table.push_back({"outcome", outcome});
  fmt::print("{} on {}\n", Printable(package.name), tiletune::Describe(devices));
  PrintTable(table, "  ");
}

int Run(const Arguments& a) {
  if (a.tolerance && a.check.empty())
    throw InputError("--tolerance is for --check; add that, or leave it out");
  const PackageFile file(a.model);
  std::vector<PackagedModel> builds = file.Builds(a);
  const fb::ModelT ports = builds.front().model;
  const Tensors given = ReadInputs(a, ports);
  const std::map<std::string, std::string> files = ParseFiles(a.outputs, ports.outputs, "--output");
  OutputGuard guard(a);
  std::optional<model::OnnxGraph> reference;
  if (!a.check.empty())
    guard.ProtectExternalData(reference.emplace(model::ReadOnnx(a.check)).external_data);
  for (const auto& [name, path] : files) guard.Claim(path, FileKind::kArray);

  std::optional<model::ModelCheck> check;
  if (reference) check.emplace(std::move(*reference), ports, given);
  PackageRunner runner(a, std::move(builds), check ? check->inputs() : WithStandIns(given, ports));
  const Result result = Measure(a, runner, check);
  // A wrong output is worth a look, but not the loss of the input that it would replace.
  FileUpdate update;
  for (const auto& [name, path] : files) {
    if (!result.outputs.empty() && !(result.failure && guard.IsRead(path)))
      update.Add(path, FormatNpy(result.outputs.at(name)));
  }
  update.Commit();
  Print(a, runner.build(), runner.devices(), result);
  if (result.failure)
    Note(fmt::format("tiletune: {}: {}", Name(result.failure->fault), result.failure->detail));
  return result.failure ? 1 : 0;
}

}  // namespace

Command ModelRunCommand() {
  return {"model run",
          "Run and time a package on a device, and check it against its model",
          "model run model.ttpkg --input x=x.npy --output y=y.npy",
          {Takes::kPackage, Takes::kRunning, Takes::kChecking, Takes::kAgent, Takes::kPatience,
           Takes::kJson},
          Run};
}

}  // namespace tiletune
