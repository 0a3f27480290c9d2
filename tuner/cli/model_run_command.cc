#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/files.h"
#include "common/npy.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/machines.h"
#include "tuner/cli/output.h"
#include "tuner/model/check.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {
namespace {

constexpr double kUsualSeconds = 0.5;

// By tensor. A name is the model's own text, and may hold '=' too. With one tensor it may be left
// out.
std::map<std::string, std::string> ParseFiles(std::span<const std::string> arguments,
                                              const std::vector<fb::PortT>& ports,
                                              std::string_view option) {
  std::map<std::string, std::string> files;
  for (const std::string& argument : arguments) {
    std::vector<std::string> names;
    std::optional<std::string> name;
    for (const fb::PortT& port : ports) {
      names.push_back(port.name);
      if (argument.starts_with(port.name + "=") && (!name || port.name.size() > name->size()))
        name = port.name;
    }
    const std::string file = argument.substr(name ? name->size() + 1 : 0);
    if (ports.size() == 1 && argument.find('=') == std::string::npos) name = names.front();
    if (!name || file.empty()) {
      throw InputError("cannot use {} {}; write NAME=FILE.npy, where NAME is {}", option, argument,
                       names.empty() ? "one of the model's, which has none" : Join(names, " or "));
    }
    if (!files.emplace(*name, file).second)
      throw InputError("{} {} is given twice; keep one", option, *name);
  }
  return files;
}

// Integers are all 1, which suits an index and a mask alike.
Tensor MakeUp(const fb::PortT& port, uint64_t seed) {
  Tensor reals = Tensor::Zeros(Element::kF32, port.shape);
  Fill(std::as_writable_bytes(std::span(reals.bytes)), Element::kF32, {.seed = seed});
  Tensor tensor = Tensor::Zeros(ElementOf(port), port.shape);
  const bool holds_samples = tensor.element == Element::kI8 || tensor.element == Element::kU8;
  for (size_t i = 0, size = tensor.size(); i < size; ++i)
    tensor.Set(i, IsReal(tensor.element) ? reals.At(i)
                  : holds_samples        ? 127 * std::abs(reals.At(i))
                                         : 1);
  return tensor;
}

Tensors ReadInputs(const Arguments& a, const fb::ModelT& model) {
  const std::map<std::string, std::string> files = ParseFiles(a.inputs, model.inputs, "--input");
  Tensors inputs;
  for (const fb::PortT& port : model.inputs) {
    const auto file = files.find(port.name);
    if (file == files.end()) {
      if (!files.empty() || !a.outputs.empty())
        Warn(fmt::format("there is no --input {}=FILE.npy, so made-up values stand in", port.name));
      inputs[port.name] = MakeUp(port, inputs.size() + 1);
      continue;
    }
    Tensor& tensor = inputs[port.name] =
        ParseNpy(ReadFile(file->second), ElementOf(port), file->second);
    if (!HaveOneLayout(tensor.shape, port.shape)) {
      throw InputError(
          "'{}' has shape {}, but {} must be {}; change the array, or compile the model for it",
          file->second, FormatShape(tensor.shape), port.name, FormatShape(port.shape));
    }
    tensor.shape = port.shape;
  }
  return inputs;
}

struct Result {
  std::optional<Failure> failure;
  Tensors outputs;
  std::optional<Estimate> time;
  // With --check.
  std::optional<double> max_error;
  std::optional<double> tolerance;
  std::optional<model::Departure> first_departure;
};

std::string Describe(const model::Departure& departure) {
  const model::Difference& d = departure.difference;
  return std::isfinite(d.error) ? fmt::format("'{}' is off by {:.2g}% of its largest value: {}",
                                              departure.tensor, 100 * d.error, d.detail)
                                : fmt::format("in '{}', {}", departure.tensor, d.detail);
}

void Check(model::ModelCheck& check, model::ModelBench& bench, Result& result) {
  const model::Departure output = check.CompareOutputs(result.outputs);
  result.max_error = output.difference.error;
  if (output.difference.error <= *result.tolerance) return;
  result.first_departure = check.FindFirstLayer(bench, *result.tolerance).value_or(output);
  result.failure = {
      Fault::kWrongResult,
      fmt::format("{}; the first layer that departs is '{}', where {}", Describe(output),
                  result.first_departure->node, Describe(*result.first_departure))};
}

Result Measure(const Arguments& a, model::ModelBench& bench,
               std::optional<model::ModelCheck>& check) {
  OrFailure<Tensors> outputs = bench.Run();
  if (const auto* failure = std::get_if<Failure>(&outputs)) return {*failure};
  Result result{.outputs = std::get<Tensors>(std::move(outputs))};
  if (check) {
    result.tolerance = a.tolerance.value_or(check->UsualTolerance());
    Check(*check, bench, result);
  }
  if (result.failure) return result;
  const OrFailure<std::vector<double>> samples =
      bench.Time(result.outputs, a.seconds.value_or(kUsualSeconds));
  if (const auto* failure = std::get_if<Failure>(&samples)) return {*failure};
  result.time = Summarize(std::get<std::vector<double>>(samples));
  return result;
}

void Print(const Arguments& a, const PackagedModel& package, const Device& device,
           const Result& result) {
  const std::string outcome(result.failure ? Name(result.failure->fault) : "ok");
  const auto time = [&](double Estimate::* field) {
    return result.time ? Json(*result.time.*field) : Json();
  };
  Json outputs = Json::array();
  Table table;
  for (const fb::PortT& port : package.model.outputs) {
    const std::string type(TraitsOf(ElementOf(port)).name);
    outputs.push_back({{"name", port.name}, {"type", type}, {"shape", port.shape}});
    table.push_back(
        {"output", fmt::format("{}, {} {}", port.name, type, model::FormatDims(port.shape))});
  }
  if (a.json) {
    return PrintJson({{"model", package.name},
                      {"device", device.name},
                      {"threads", device.target.threads},
                      {"outcome", outcome},
                      {"detail", result.failure ? result.failure->detail : ""},
                      {"seconds", time(&Estimate::seconds)},
                      {"seconds_low", time(&Estimate::low)},
                      {"seconds_high", time(&Estimate::high)},
                      {"outputs", outputs},
                      {"max_error", OrNull(result.max_error)},
                      {"tolerance", OrNull(result.tolerance)},
                      {"first_departure",
                       result.first_departure ? Json(result.first_departure->node) : Json()}});
  }
  if (const std::optional<Estimate>& t = result.time)
    table.push_back({"time", fmt::format("{} ({} to {})", FormatSeconds(t->seconds),
                                         FormatSeconds(t->low), FormatSeconds(t->high))});
  if (result.max_error && !result.failure)
    table.push_back({"check", fmt::format("off by {:.2g}% at most, where {:g}% is allowed",
                                          100 * *result.max_error, 100 * *result.tolerance)});
  table.push_back({"outcome", outcome});
  fmt::print("{} on {} ({})\n", package.name, device.name, Count(device.target.threads, "thread"));
  PrintTable(table, "  ");
}

PackagedModel OpenPackage(const std::string& bytes, const std::string& path) try {
  return ReadModelPackage(bytes);
} catch (const InputError& error) {
  if (Lowercase(path).ends_with(".onnx"))
    throw InputError("'{}' is not a package; make one with model compile", path);
  throw InputError("'{}': {}", path, error.what());
}

int Run(const Arguments& given) {
  const std::string bytes = ReadFile(given.model);
  const PackagedModel package = OpenPackage(bytes, given.model);
  Arguments a = given;
  if (a.request.WantsGpu()) throw InputError("models run on the CPU; leave out --device vulkan");
  if (a.tolerance && a.check.empty())
    throw InputError("--tolerance is for --check; add that, or leave it out");
  if (!a.request.threads && package.model.threads > 1) a.request.threads = package.model.threads;
  const Tensors inputs = ReadInputs(a, package.model);
  const std::map<std::string, std::string> files =
      ParseFiles(a.outputs, package.model.outputs, "--output");
  std::optional<model::ModelCheck> check;
  if (!a.check.empty()) check.emplace(model::ReadOnnx(a.check), package.model, inputs);

  LikeDevices devices = ReachOneDevice(a);
  Agent& agent = devices.members.front().agent.value();
  model::ModelBench bench(agent, devices.device, package, inputs);
  ProgressLine line("");
  agent.AwaitTurn(devices.device, a.rest, [&](const std::string& why) { line.SetStatus(why); });
  line.Clear();
  const Result result = Measure(a, bench, check);
  for (const auto& [name, file] : files) {
    if (!result.outputs.empty()) WriteFile(file, FormatNpy(result.outputs.at(name)));
  }
  Print(a, package, devices.device, result);
  if (result.failure)
    Note(fmt::format("tiletune: {}: {}", Name(result.failure->fault), result.failure->detail));
  return result.failure ? 1 : 0;
}

}  // namespace

Command ModelRunCommand() {
  return {"model run",
          "Run and time a package on a device, and check it against its model",
          "model run model.ttpkg --input x=x.npy --output y=y.npy",
          {Takes::kPackage, Takes::kAgent, Takes::kPatience, Takes::kJson},
          Run};
}

}  // namespace tiletune
