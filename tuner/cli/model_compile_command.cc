#include <algorithm>
#include <filesystem>

#include "common/cores.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/text_file.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/model_files.h"
#include "tuner/cli/model_kernels.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/cli/package_files.h"
#include "tuner/cli/package_runner.h"
#include "tuner/model/backend/advice.h"
#include "tuner/model/estimate.h"

namespace tiletune {
namespace {

constexpr size_t kMaxNameLetters = 48;

struct Layer {
  ChosenKernel kernel;
  int count = 0;
};

// What --max-workspace has cost.
struct Trade {
  int64_t free_bytes = 0;
  double free_seconds = 0;
  double seconds = 0;
};

struct Result {
  model::Compilation compilation;
  std::vector<Layer> layers;
  std::optional<Trade> trade;
  std::vector<model::NodeAdvice> advice;
  size_t file_bytes = 0;
};

std::string Size(int64_t bytes) { return FormatBytes(static_cast<double>(bytes)); }

int64_t WorkspaceOf(const model::Compilation& c) {
  return model::WorkspaceBytes(c.compiled.program);
}

int64_t CountSteps(const Program& program, fb::Engine engine) {
  return std::ranges::count(program.steps, engine, &fb::StepT::engine);
}

void CheckOptions(const Arguments& a) {
  if (a.file.empty() && !a.advice)
    throw InputError("-o is required, unless with --advice; see tiletune model compile --help");
  if (a.max_submit_seconds && !a.request.WantsGpu())
    throw InputError("--max-submit is for a GPU; add --device vulkan, or leave it out");
  if (a.max_submit_seconds >= 1)
    throw InputError("--max-submit is a second or more; write it with its unit, as in 4ms");
}

void WarnOfGarbledText(const model::OnnxGraph& onnx) {
  const auto is_garbled = [](const model::Declaration& edge) { return !IsUtf8(edge.description); };
  if (!IsUtf8(onnx.description) || std::ranges::any_of(onnx.inputs, is_garbled) ||
      std::ranges::any_of(onnx.outputs, is_garbled))
    Warn("a description in the model is not UTF-8 text; replace it with tiletune model describe");
}

model::PlannedModel Plan(const Arguments& a, const model::OnnxGraph& onnx) {
  model::PlannedModel planned = PlanModel(onnx, PlanOptionsOf(a));
  if (!planned.unsupported.empty()) {
    throw InputError(
        "'{}' cannot be compiled; export it without these, or with other settings:\n{}", a.model,
        Join(ListUnsupported(planned.unsupported), "\n"));
  }
  return planned;
}

// Each once, in the order in which they first run.
std::vector<Layer> ListLayers(const model::Compilation& c, const ModelKernels& kernels) {
  std::vector<Layer> layers;
  for (const int id : c.placement.order) {
    const auto* call = c.graph[id].As<model::KernelCall>();
    if (call == nullptr) continue;
    const ChosenKernel kernel = kernels.Choose(*call, c.placement.on_gpu.contains(id));
    const auto known = std::ranges::find(layers, kernel.task.Id(),
                                         [](const Layer& layer) { return layer.kernel.task.Id(); });
    ++(known != layers.end() ? *known : layers.emplace_back(Layer{kernel})).count;
  }
  return layers;
}

void ReportUntuned(const Arguments& a, const std::vector<Layer>& layers, const Log& log) {
  std::vector<std::string> lines;
  for (const auto& [kernel, count] : layers) {
    if (kernel.choice.record) continue;
    const Workload& workload = kernel.task.workload;
    const bool is_left = a.request.WantsGpu() && !kernel.task.device.gpu;
    lines.push_back(fmt::format("  {}{}: {}", Spell(workload), is_left ? ", on the CPU" : "",
                                ExplainAbsence(workload, log)));
  }
  if (lines.empty()) return;
  const std::string share =
      fmt::format("{} of {}", lines.size(), Count(std::ssize(layers), "workload"));
  const char* const how = a.max_workspace ? ", with the same --max-workspace" : "";
  if (a.require_tuned)
    throw JobError("--require-tuned is not met by {}; run tune on the model{}:\n{}", share, how,
                   Join(lines, "\n"));
  Note(fmt::format(
      "the default config stands in for {}; for more speed, run tune on the model{}:", share, how));
  std::ranges::for_each(lines, Note);
}

Result Compile(const Arguments& a, const model::OnnxGraph& onnx, const model::PlannedModel& planned,
               const model::ModelDevices& devices, const Log& log) {
  const std::string cache = !a.is_cache_given && planned.HasColdWeights() ? "cold" : a.cache;
  ModelKernels kernels(devices, log, cache, a.jobs.value_or(std::ssize(AllowedCores())));
  const auto compile = [&](const model::Graph& graph, int64_t max_bytes) {
    model::Compilation made =
        CompileModel(graph, devices, [&](auto orders) { return kernels.Build(orders); }, max_bytes);
    made.compiled.program.submit_seconds = a.max_submit_seconds.value_or(0);
    made.compiled.model.cache = cache;
    made.compiled.model.is_strict = a.strict_math;
    made.compiled.model.is_fast_math = a.fast_math;
    Annotate(made.compiled.model, onnx);
    return made;
  };
  const auto estimate = [&](const model::Compilation& c) {
    return model::EstimateProfile(c.compiled.Named(""), log).latency.seconds;
  };
  Result result{compile(planned.graph, a.max_workspace.value_or(INT64_MAX))};
  if (a.max_workspace) {
    const int64_t limit = *a.max_workspace;
    const auto figures = [&](const model::Compilation& c) {
      return Trade{WorkspaceOf(c), estimate(c)};
    };
    const bool is_unchanged = result.compilation.cuts == 0 && !a.fast_math;
    Trade trade = is_unchanged
                      ? figures(result.compilation)
                      : figures(compile(PlanModel(onnx, {PlanOptionsOf(a).math}).graph, INT64_MAX));
    if (const int64_t bytes = WorkspaceOf(result.compilation); bytes > limit) {
      throw JobError(
          "the workspace cannot be brought within {}: the least found is {}, down from {}; allow "
          "that much, or use smaller inputs",
          Size(limit), Size(bytes), Size(trade.free_bytes));
    }
    trade.seconds = estimate(result.compilation);
    result.trade = trade;
  }
  result.layers = ListLayers(result.compilation, kernels);
  if (a.advice) result.advice = Advise(onnx, result.compilation);
  return result;
}

Json ToJson(const Arguments& a, const model::ModelDevices& devices, const Result& result) {
  const Program& program = result.compilation.compiled.program;
  Json answer = {{"file", a.file.empty() ? Json() : Json(a.file)},
                 {"bytes", result.file_bytes},
                 {"device", devices.main().name},
                 {"threads", devices.cpu.target.threads},
                 {"features", program.features},
                 {"gpu_features", program.gpu_features},
                 {"steps", program.steps.size()},
                 {"gpu_steps", CountSteps(program, fb::Engine::Gpu)},
                 {"copies", CountSteps(program, fb::Engine::Copy)},
                 {"kernels", program.kernels.size()},
                 {"arena_bytes", model::WorkspaceBytes(program)},
                 {"gpu_arena_bytes", model::WorkspaceBytes(program, true)},
                 {"workloads", Json::array()}};
  for (const auto& [kernel, count] : result.layers) {
    Json& row = answer["workloads"].emplace_back(ToJson(kernel.task, kernel.choice.record));
    row.update({{"config", Spell(kernel.choice.config)},
                {"config_source", kernel.choice.source},
                {"trials", kernel.trials},
                {"count", count}});
  }
  if (const std::optional<Trade>& trade = result.trade) {
    answer["workspace"] = {{"limit_bytes", *a.max_workspace},
                           {"unlimited_bytes", trade->free_bytes},
                           {"cuts", result.compilation.cuts},
                           {"estimated_seconds", trade->seconds},
                           {"unlimited_estimated_seconds", trade->free_seconds}};
  }
  if (a.advice) answer["advice"] = Json::array();
  for (const auto& [node, type, backend, reason] : result.advice)
    answer["advice"].push_back(
        {{"node", node}, {"operator", type}, {"backend", backend}, {"reason", reason}});
  return answer;
}

// A search that had time only for its first trial has found nothing.
std::string DescribeTuning(const std::vector<Layer>& layers) {
  int64_t searched = 0;
  int64_t timed = 0;
  int64_t trials = 0;
  for (const auto& [kernel, count] : layers) {
    searched += kernel.trials > 1 ? 1 : 0;
    timed += kernel.trials == 1 ? 1 : 0;
    trials += kernel.trials > 1 ? kernel.trials : 0;
  }
  return fmt::format("{} of {}{}{}", searched, Count(std::ssize(layers), "workload"),
                     searched > 0 ? ", in " + Count(trials, "trial") : "",
                     timed > 0 ? fmt::format("; for {}, only the default was timed", timed) : "");
}

std::string DescribeCost(const Trade& trade, const model::Compilation& compilation) {
  if (WorkspaceOf(compilation) == trade.free_bytes) return "nothing: it was within the limit";
  return fmt::format("an estimated {} in place of {} ({:+.0f}%), to come down from {}",
                     FormatSeconds(trade.seconds), FormatSeconds(trade.free_seconds),
                     100 * (trade.seconds / trade.free_seconds - 1), Size(trade.free_bytes));
}

void Print(const Arguments& a, const Result& result) {
  Table advice = {{"node", "operator", "back end", "reason"}};
  for (const auto& [node, type, backend, reason] : result.advice)
    advice.push_back({Abridge(node, kMaxNameLetters), type, backend, reason});
  if (a.advice) PrintTable(advice);
  if (a.file.empty()) return;

  const model::CompiledModel& compiled = result.compilation.compiled;
  const Program& program = compiled.program;
  fmt::print("{}wrote {} for {}\n", a.advice ? "\n" : "", a.file, compiled.model.device);
  Table table = {{"size", Size(static_cast<int64_t>(result.file_bytes))},
                 {"workspace", Size(model::WorkspaceBytes(program))},
                 {"steps", fmt::format("{}, with {}", program.steps.size(),
                                       Count(std::ssize(program.kernels), "kernel"))},
                 {"tuned", DescribeTuning(result.layers)}};
  if (IsMixed(program)) {
    table.push_back({"placed", fmt::format("{} on the GPU, {} on the CPU, and {} between them",
                                           CountSteps(program, fb::Engine::Gpu),
                                           CountSteps(program, fb::Engine::Cpu),
                                           CountSteps(program, fb::Engine::Copy))});
  }
  if (result.trade)
    table.push_back({"limit's cost", DescribeCost(*result.trade, result.compilation)});
  PrintTable(table, "  ");
}

int CompileFile(const Arguments& a) {
  CheckOptions(a);
  const model::OnnxGraph onnx = ReadFixedModel(a, a.model);
  OutputGuard guard(a);
  guard.ProtectExternalData(onnx.external_data);
  guard.Claim(a.file, FileKind::kPackage);
  WarnOfGarbledText(onnx);
  const model::PlannedModel planned = Plan(a, onnx);
  const Log log = Log::ForReading(a.db);
  const model::ModelDevices devices =
      model::SelectDevices(FindDevice(ForFindingMachine(a), log).facts, a.request);
  Result result = Compile(a, onnx, planned, devices, log);
  const model::CompiledModel& compiled = result.compilation.compiled;
  if (devices.gpu && !IsMixed(compiled.program))
    Warn("nothing of the model can run on the GPU, so this is a CPU's build; see --advice");
  if (!a.file.empty() || a.require_tuned) ReportUntuned(a, result.layers, log);
  if (!a.file.empty()) {
    const std::string name =
        a.name.empty() ? std::filesystem::path(a.model).stem().string() : a.name;
    const std::string bytes = WriteModelPackage(std::array{compiled.Named(name)});
    WriteFile(a.file, bytes);
    result.file_bytes = bytes.size();
  }
  a.json ? PrintJson(ToJson(a, devices, result)) : Print(a, result);
  return 0;
}

}  // namespace

Command ModelCompileCommand() {
  return {"model compile",
          "Build a package of a model for a CPU or a GPU, with the log's best kernels",
          "model compile model.onnx --dim batch=1 -o model.ttpkg",
          {Takes::kModel, Takes::kOutputFile, Takes::kModelOptions, Takes::kCompiling,
           Takes::kRequireTuned, Takes::kDevice, Takes::kSnapshot, Takes::kAgent, Takes::kLog,
           Takes::kJson},
          CompileFile};
}

}  // namespace tiletune
