#include <fmt/chrono.h>

#include <cmath>

#include "common/error.h"
#include "common/files.h"
#include "common/npy.h"
#include "common/text.h"
#include "kernels/ops/conv/conv.h"
#include "kernels/program/build.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/lookup.h"
#include "tuner/cli/machines.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/cli/tensor_files.h"
#include "tuner/cli/workload_list.h"

namespace tiletune {
namespace {

// An operand's name is ours, so it may be written in any case.
std::map<std::string, std::string> ParseOperandFiles(std::vector<std::string> arguments,
                                                     std::span<const Operand> operands,
                                                     std::string_view option) {
  for (std::string& argument : arguments) {
    if (const size_t equals = argument.find('='); equals != std::string::npos)
      argument.replace(0, equals, Normalize(argument.substr(0, equals)));
  }
  std::vector<std::string> names;
  for (const Operand& operand : operands) names.push_back(operand.name);
  return ParseFiles(arguments, names, option);
}

// A zero point, or one scale for all columns, may be given as a number in place of a file.
Tensor ReadTensor(const Operand& operand, const std::string& source) {
  const bool may_be_number = operand.shape.empty() || operand.name == "scale";
  const std::optional<double> number = may_be_number ? ParseReal(source) : std::nullopt;
  if (!number) return ParseNpy(ReadFile(source), operand.element, source);
  Tensor tensor = Tensor::Zeros(operand.element, operand.shape);
  for (size_t i = 0; i < tensor.size(); ++i) tensor.Set(i, *number);
  const ElementTraits& traits = TraitsOf(operand.element);
  if (!traits.is_integer || tensor.At(0) == *number) return tensor;
  throw InputError("{}={} is no {}; use a whole number from {} to {}", operand.name, source,
                   traits.name, traits.lowest, traits.highest);
}

// The worst case for sums in halves is so wide that a result within it may still be useless.
void WarnIfHalvesFail(const BenchResult& result) {
  double largest = 0;
  bool is_finite = true;
  for (size_t i = 0; i < result.output.size(); ++i) {
    is_finite = is_finite && std::isfinite(result.output.At(i));
    largest = std::max(largest, std::abs(result.output.At(i)));
  }
  if (!is_finite) {
    Warn("some outputs are not finite, as when sums in halves overflow; try without acc=f16");
  } else if (result.max_error > largest / 100) {
    Warn(
        fmt::format("summing in halves is off by up to {:.2g}, where the largest output is {:.2g}; "
                    "try without acc=f16",
                    result.max_error, largest));
  }
}

Tensors ReadInputs(const Arguments& arguments, const Workload& workload) {
  const std::vector<Operand> operands = workload->Inputs();
  Tensors tensors;
  for (const auto& [name, path] : ParseOperandFiles(arguments.inputs, operands, "--input")) {
    const Operand& operand = *std::ranges::find(operands, name, &Operand::name);
    const Tensor& tensor = tensors[name] = ReadTensor(operand, path);
    Shape wanted = operand.shape;
    if (HaveOneLayout(tensor.shape, wanted)) continue;
    const std::string complaint = fmt::format("'{}' has shape {}, but {} must be {}", path,
                                              FormatShape(tensor.shape), name, FormatShape(wanted));
    if (name == kWeight && wanted.size() > 1) std::swap(wanted.back(), wanted[wanted.size() - 2]);
    if (name == kWeight && wanted == tensor.shape && workload.As<Convolution>() == nullptr) {
      throw InputError("{}; transpose it, or use layout={}", complaint,
                       Spell(workload).find("layout=kn") == std::string::npos ? "kn" : "nk");
    }
    throw InputError("{}; change the array or the workload", complaint);
  }
  return tensors;
}

Record ToRecord(const Task& task, const Config& config, const BenchResult& result) {
  const fb::SamplesT& samples = result.times.front();
  const Estimate time = Summarize(samples.seconds);
  const bool packs = task.workload->packs_ahead();
  return {.config = Spell(config),
          .time = time,
          .gflops = task.workload->Flops() / time.seconds / 1e9,
          .measured_at = fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(std::time(nullptr))),
          .pack_seconds = packs ? samples.setup_seconds : 0,
          .conditions = result.conditions};
}

BenchResult Measure(const Arguments& arguments, LikeDevices devices, const Task& task,
                    const Config& config, const Tensors& inputs) {
  const OrFailure<Program> built = BuildProgram({task.workload, task.device.target}, config);
  if (const auto* failure = std::get_if<Failure>(&built)) return {.failure = *failure};
  const auto& program = std::get<Program>(built);
  const auto measure = [&](TestBench& bench) {
    BenchResult timed = bench.Finals({&program, 1});
    if (timed.failure || (inputs.empty() && arguments.outputs.empty())) return timed;
    BenchResult own = bench.RunOn(program, inputs);
    if (!own.failure) own.times = timed.times;
    return own;
  };
  ProgressLine line("");
  DevicePool pool(std::move(devices.members), SettingsFor(arguments, devices.device, line));
  return pool.Run({std::make_shared<TestVectors>(task), measure});
}

void PrintResult(const Arguments& arguments, const Task& task, const ConfigChoice& choice,
                 const BenchResult& result) {
  std::optional<Record> record;
  if (!result.failure) record = ToRecord(task, choice.config, result);
  const std::string outcome(result.failure ? Name(result.failure->fault) : "ok");
  if (arguments.json) {
    Json row = ToJson(task, record);
    row.update({{"config", Spell(choice.config)},
                {"config_source", choice.source},
                {"outcome", outcome},
                {"detail", result.failure ? result.failure->detail : ""},
                {"max_error", record ? Json(result.max_error) : Json()}});
    PrintJson(row);
  } else {
    Table table = record ? DescribeTime(*record) : Table{{"config", Spell(choice.config)}};
    table.front().back() += fmt::format(" ({})", choice.source);
    table.push_back(
        {"outcome", record ? fmt::format("ok, largest error {:.2g}", result.max_error) : outcome});
    fmt::print("{}\n", Describe(task));
    PrintTable(table, "  ");
  }
  if (record) WarnIfNoisy(*record);
  if (result.failure) Note(fmt::format("tiletune: {}: {}", outcome, result.failure->detail));
}

int Run(const Arguments& arguments) {
  const Workload workload = ReadOneWorkload(arguments, "run");
  const Tensors inputs = ReadInputs(arguments, workload);
  const Operand out = workload->Output();
  const auto outputs = ParseOperandFiles(arguments.outputs, {&out, 1}, "--output");
  for (const auto& [name, path] : outputs) OutputGuard(arguments).Claim(path, FileKind::kArray);
  std::optional<Log> log = Log::ForReading(arguments.db);

  LikeDevices devices = ReachOneDevice(arguments);
  const Task task{workload, devices.device, arguments.cache};
  const ConfigChoice choice = ChooseConfig(arguments, task, *log);
  log.reset();  // Its lock might hold up the tuner whose lease we are about to wait for.
  CheckFits(devices, workload);
  for (const Operand& operand : workload->Inputs()) {
    if (inputs.empty() || inputs.contains(operand.name) || operand.shape.empty()) continue;
    Warn(fmt::format("there is no --input {}=FILE.npy, so random values stand in", operand.name));
  }

  const BenchResult result = Measure(arguments, std::move(devices), task, choice.config, inputs);
  if (!result.failure && !outputs.empty()) {
    WriteFile(outputs.at(out.name), FormatNpy(result.output));
  }
  PrintResult(arguments, task, choice, result);
  if (!result.failure && !inputs.empty() && task.SumElement() == Element::kF16)
    WarnIfHalvesFail(result);
  return result.failure ? 1 : 0;
}

}  // namespace

Command RunCommand() {
  return {"run",
          "Check and time one config, logging nothing",
          "run dense:m=10,n=10,k=10 --config tile_m=3,tile_n=5,tile_k=8",
          {Takes::kWorkloads, Takes::kConfig, Takes::kTensors, Takes::kDevice, Takes::kAgent,
           Takes::kPatience, Takes::kLog, Takes::kJson},
          Run};
}

}  // namespace tiletune
