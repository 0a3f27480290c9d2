#include <fmt/chrono.h>

#include "common/files.h"
#include "common/interrupt.h"
#include "common/npy.h"
#include "kernels/ops/conv/conv.h"
#include "tuner/api/kernel.h"
#include "tuner/api/machines.h"
#include "tuner/api/output_guard.h"
#include "tuner/api/tensor_files.h"
#include "tuner/measure/default_answers.h"

namespace tiletune::api {
namespace {

// An operand's name may be written in any case.
std::map<std::string, std::string> ParseOperandFiles(std::vector<std::string> arguments,
                                                     std::span<const Operand> operands,
                                                     std::string_view option) {
  std::vector<std::string> names;
  for (const Operand& operand : operands) names.push_back(operand.name);
  for (std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    const std::string written = argument.substr(0, equals);
    const auto name = std::ranges::find(names, Normalize(written), Lowercase);
    if (equals != std::string::npos && name != names.end() &&
        std::ranges::count(names, written) == 0)
      argument.replace(0, equals, *name);
  }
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
void WarnIfHalvesFail(const BenchResult& result, const Context& context) {
  const Tensor& output = result.outputs.begin()->second;
  double largest = 0;
  bool is_finite = true;
  for (size_t i = 0; i < output.size(); ++i) {
    is_finite = is_finite && std::isfinite(output.At(i));
    largest = std::max(largest, std::abs(output.At(i)));
  }
  if (!is_finite) {
    context.Warn(
        "some outputs are not finite, as when sums in halves overflow; try without acc=f16");
  } else if (result.max_error > largest / 100) {
    context.Warn(
        fmt::format("summing in halves is off by up to {:.2g}, where the largest output is {:.2g}; "
                    "try without acc=f16",
                    result.max_error, largest));
  }
}

Tensors ReadInputs(const RunOptions& options, const Workload& workload) {
  const std::vector<Operand> operands = workload->Inputs();
  Tensors tensors;
  for (const auto& [name, path] : ParseOperandFiles(options.inputs, operands, "--input")) {
    const Operand& operand = *std::ranges::find(operands, name, &Operand::name);
    const Tensor& tensor = tensors[name] = ReadTensor(operand, path);
    Shape wanted = operand.shape;
    if (HaveOneLayout(tensor.shape, wanted)) continue;
    const std::string complaint = fmt::format("'{}' has shape {}, but {} must be {}", path,
                                              FormatShape(tensor.shape), name, FormatShape(wanted));
    if (name == kWeight && wanted.size() > 1 && !workload->dtype().has_blocks())
      std::swap(wanted.back(), wanted[wanted.size() - 2]);
    const bool has_layout =
        workload.As<Matmul>() != nullptr && workload.As<Convolution>() == nullptr;
    if (name == kWeight && wanted == tensor.shape && has_layout) {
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

BenchResult Measure(const RunOptions& options, LikeDevices devices, const Task& task,
                    const OrFailure<Program>& built, const Tensors& inputs,
                    const Context& context) {
  if (const auto* failure = std::get_if<Failure>(&built)) return {.failure = *failure};
  const auto& program = std::get<Program>(built);
  const auto measure = [&](TestBench& bench) {
    BenchResult timed = bench.Finals({&program, 1});
    if (timed.failure || (inputs.empty() && options.outputs.empty())) return timed;
    BenchResult own = bench.RunOn(program, inputs);
    if (!own.failure) own.times = timed.times;
    return own;
  };

  DevicePool pool(std::move(devices.members), SettingsFor(options, devices.device, context));
  const auto build_default = [&] { return BuildProgram(task.ToProblem(), {}); };
  return pool.Run({PrepareTestVectors(task, build_default, pool), measure});
}

}  // namespace

RunResult Run(RunOptions options, const Context& context) {
  const InterruptScope scope(context.cancel);
  const WorkloadList list = ReadOneWorkload(options, "run", context);
  const Workload& workload = list.entries.front().workload;
  const Tensors inputs = ReadInputs(options, workload);
  const auto outputs = ParseOperandFiles(options.outputs, workload->Outputs(), "--output");
  std::vector<std::string> read = options.workloads;
  read.insert(read.end(), options.inputs.begin(), options.inputs.end());
  OutputGuard guard(read, options);
  guard.ProtectExternalData(list.external_data);
  for (const auto& [name, path] : outputs) guard.Claim(path, FileKind::kArray);

  Results results(options.db, context);
  LikeDevices devices = ReachOneDevice(options, context);
  const Task task{workload, devices.device, options.cache};
  ConfigChoice choice = results.Choose(options.config, task);
  CheckFits(devices, workload);
  const OrFailure<Program> built = BuildProgram({workload, task.device.target}, choice.config);
  results.Compare(choice, built);
  results.Close();  // Its lock might hold up the tuner whose lease we are about to wait for.

  for (const Operand& operand : workload->Inputs()) {
    if (inputs.empty() || inputs.contains(operand.name) || operand.shape.empty() ||
        workload->oracle() != nullptr)
      continue;
    context.Warn(
        fmt::format("there is no --input {}=FILE.npy, so random values are used", operand.name));
  }
  const BenchResult result = Measure(options, std::move(devices), task, built, inputs, context);
  context.observer.OnIdle("");
  if (result.failure) return {task, choice, *result.failure};

  FileUpdate update;
  for (const auto& [name, path] : outputs) update.Add(path, FormatNpy(result.outputs.at(name)));
  update.Commit();
  const Record record = ToRecord(task, choice.config, result);
  WarnIfNoisy(record, context);
  if (!inputs.empty() && task.SumElement() == Element::kF16) WarnIfHalvesFail(result, context);
  const bool has_answer = inputs.empty() || workload->oracle() == nullptr;
  return {task, choice, record, has_answer ? std::optional(result.max_error) : std::nullopt};
}

Json ToJson(const RunResult& result) {
  const auto* const failure = std::get_if<Failure>(&result.outcome);
  Json row =
      ToJson(result.task,
             failure != nullptr ? std::nullopt : std::optional(std::get<Record>(result.outcome)));
  row.update({{"config", Spell(result.choice.config)},
              {"config_source", result.choice.source},
              {"outcome", failure != nullptr ? Name(failure->fault) : "ok"},
              {"detail", failure != nullptr ? failure->detail : ""},
              {"max_error", OrNull(result.max_error)}});
  return row;
}

}  // namespace tiletune::api
