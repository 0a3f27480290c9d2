#include "tuner/api/model/build.h"

#include "common/clock.h"
#include "common/cores.h"
#include "tuner/api/any_m.h"
#include "tuner/model/estimate.h"
#include "tuner/model/graph/print.h"

namespace tiletune::api {
namespace {

// Of --tune. The rest, and what they leave, is for the model as a whole.
constexpr double kKernelsShare = 0.6;

std::string Bytes(int64_t bytes) { return FormatBytes(static_cast<double>(bytes)); }

int64_t WorkspaceOf(const model::Compilation& c) {
  return model::WorkspaceBytes(c.compiled.program);
}

// What the GPU cannot take is tuned on the CPU, with its share of the time.
TuneResult TuneLayers(const CompileOptions& options, const WorkloadList& layers,
                      const model::ModelDevices& devices, const Context& context) {
  TuneResult result;
  for (const bool on_gpu : {true, false}) {
    WorkloadList own = layers;
    std::erase_if(own.entries, [&](const NamedWorkload& layer) {
      return on_gpu != (devices.gpu && !model::WhyNotOnGpu(layer.lead.value_or(layer.workload),
                                                           devices.gpu->target));
    });
    if (own.entries.empty()) continue;
    TuneOptions tuning;
    static_cast<DeviceOptions&>(tuning) = options;
    const Device& device = on_gpu ? *devices.gpu : devices.cpu;
    if (devices.gpu)
      tuning.request = {device.name, on_gpu ? std::nullopt : options.request.threads,
                        device.target.isa.name};
    tuning.total_seconds = kKernelsShare * options.tune_seconds.value() *
                           static_cast<double>(own.entries.size()) /
                           static_cast<double>(layers.entries.size());
    tuning.may_end_early = true;
    tuning.jobs = options.jobs;
    TuneList(tuning, own, context, result);
  }
  if (!result.failures.empty())
    throw JobError("the model is not compiled, because its tuning failed as shown above");
  return result;
}

// Each once, in the order in which they first run.
void ListLayers(const model::Graph& graph, const model::Placement& placement,
                const ModelKernels& kernels, model::Decisions& decisions,
                std::vector<CompiledLayer>& layers) {
  for (const int id : placement.order) {
    if (const auto* control = graph[id].As<model::Control>()) {
      for (size_t i = 0; const model::Body& body : control->bodies)
        ListLayers(*body.graph, placement.bodies.at(id)[i++], kernels, decisions, layers);
    }
    const auto* call = graph[id].As<model::KernelCall>();
    if (call == nullptr || !call->workload->is_tunable()) continue;
    const bool on_gpu = placement.on_gpu.contains(id);
    for (const model::Variant& variant : VariantsOn(on_gpu, graph, *call)) {
      const ChosenKernel kernel = kernels.Choose(variant.call, on_gpu, decisions);
      const auto known =
          std::ranges::find(layers, kernel.task.Id(),
                            [](const CompiledLayer& layer) { return layer.kernel.task.Id(); });
      ++(known != layers.end() ? *known : layers.emplace_back(CompiledLayer{kernel})).count;
    }
  }
}

// A workload that only a decision has brought about was timed within the model.
void ReportUntuned(const CompileOptions& options, const std::vector<CompiledLayer>& layers,
                   bool is_decided, const WorkloadList& planned, const Log& log,
                   const Context& context) {
  std::vector<std::string> lines;
  for (const auto& [kernel, count] : layers) {
    const Workload& workload = kernel.task.workload;
    const bool is_planned = std::ranges::count(planned.entries, WithPanel(workload, std::nullopt),
                                               &NamedWorkload::workload) > 0;
    if (kernel.choice.record || (is_decided && !is_planned)) continue;
    const bool is_left = options.request.WantsGpu() && !kernel.task.device.gpu;
    lines.push_back(fmt::format("  {}{}: {}", Spell(workload), is_left ? ", on the CPU" : "",
                                ExplainAbsence(workload, log)));
  }
  if (lines.empty()) return;
  const std::string share =
      fmt::format("{} of {}", lines.size(), Count(std::ssize(layers), "workload"));
  const char* const how = options.max_workspace ? ", with the same --max-workspace" : "";
  if (options.require_tuned)
    throw JobError("--require-tuned is not met by {}; run tune on the model{}:\n{}", share, how,
                   Join(lines, "\n"));
  context.Note(
      fmt::format("the default config is used for {}; for more speed, add --tune 60s or run tune "
                  "on the model{}:",
                  share, how));
  for (const std::string& line : lines) context.Note(line);
}

// It goes on from the result's answers. `seconds` are for tuning the graph.
void CompileWithLog(const CompileOptions& options, const ModelPlan& plan, const std::string& cache,
                    std::optional<double> seconds, Results& results, const Context& context,
                    CompiledBuild& result) {
  const model::ModelDevices& devices = result.devices;
  ModelKernels kernels(devices, results, cache, options.jobs.value_or(std::ssize(AllowedCores())),
                       context);
  const auto compile = [&](const model::Graph& graph, model::Decisions& decisions,
                           int64_t max_bytes) {
    model::Compilation made = CompileModel(
        graph, devices, [&](auto orders) { return kernels.Build(orders, decisions); }, decisions,
        max_bytes);
    made.compiled.program.submit_seconds = options.max_submit_seconds.value_or(0);
    made.compiled.model.cache = cache;
    return made;
  };
  const auto estimate = [&](const model::Compilation& c) {
    return model::EstimateProfile(c.compiled.Named(""), results.log()).latency.seconds;
  };
  const int64_t limit = options.max_workspace.value_or(INT64_MAX);

  if (seconds) {
    const auto within_limit =
        [&](model::Decisions& decisions) -> std::optional<model::CompiledModel> {
      model::Compilation made = compile(plan.planned.With(decisions), decisions, limit);
      return WorkspaceOf(made) <= limit ? std::optional(std::move(made.compiled)) : std::nullopt;
    };
    result.graph_tuning =
        TuneGraph(options, devices, within_limit, result.answers, *seconds, context);
    if (result.graph_tuning) result.answers = result.graph_tuning->answers;
  }
  model::Decisions decisions(result.answers);
  result.compilation = compile(
      result.answers.empty() ? plan.planned.graph : plan.planned.With(decisions), decisions, limit);
  result.answers = decisions.taken();
  fb::ModelT& made = result.compilation.compiled.model;
  made.is_strict = options.strict_math;
  made.is_fast_math = options.fast_math;
  made.weights = options.conversion.weights;
  made.precision = options.conversion.precision;
  made.act = options.conversion.act;
  made.state_type = options.conversion.state;
  Annotate(made, plan.onnx);
  if (options.max_workspace) {
    model::Decisions usual;
    const auto figures = [&](const model::Compilation& c) {
      return WorkspaceCost{WorkspaceOf(c), estimate(c)};
    };
    const bool is_unchanged = result.compilation.cuts == 0 && !options.fast_math;
    const ModelOptions unlimited{.strict_math = options.strict_math,
                                 .fast_math = options.fast_math,
                                 .conversion = options.conversion};
    WorkspaceCost cost =
        is_unchanged
            ? figures(result.compilation)
            : figures(compile(PlanFile(plan.onnx, unlimited, OutputGuard({})).planned.graph, usual,
                              INT64_MAX));
    if (const int64_t bytes = WorkspaceOf(result.compilation); bytes > limit) {
      throw JobError(
          "the workspace cannot be brought within {}: the least found is {}, down from {}; give "
          "--max-workspace {}, or use smaller inputs",
          Bytes(limit), Bytes(bytes), Bytes(cost.free_bytes), bytes);
    }
    cost.seconds = estimate(result.compilation);
    result.workspace_cost = cost;
  }
  ListLayers(result.compilation.graph, result.compilation.placement, kernels, decisions,
             result.layers);
  if (options.advice) result.advice = Advise(plan.onnx, result.compilation);
}

}  // namespace

// Other weights make no other graph.
GraphOnDevice KeyOf(const ModelPlan& plan, const model::ModelDevices& devices) {
  const std::string beside =
      devices.gpu ? fmt::format("{} {}", devices.cpu.fingerprint, devices.cpu.target.threads) : "";
  return {Hash(fmt::format("{}{}{}", Print(plan.planned.graph),
                           plan.planned.options.max_workspace_bytes, beside)),
          devices.main()};
}

void MakeBuild(const CompileOptions& options, const ModelPlan& plan, const WorkloadList& layers,
               const Context& context, CompiledBuild& build) {
  const Stopwatch tuning;
  if (options.tune_seconds) build.tuning = TuneLayers(options, layers, build.devices, context);

  Results results(options.db, context);
  const auto seconds_left =
      options.tune_seconds ? std::optional(*options.tune_seconds - tuning.Seconds()) : std::nullopt;
  build.answers = FindAnswers(results.log(), KeyOf(plan, build.devices));
  CompileWithLog(options, plan, layers.cache, seconds_left, results, context, build);
  if (build.devices.gpu && !IsMixed(build.compilation.compiled.program))
    context.Warn("nothing of the model can run on the GPU, so this is a CPU's build; see --advice");
  if (!build.is_fallback && (!options.output.empty() || options.require_tuned))
    ReportUntuned(options, build.layers, !build.answers.empty(), layers, results.log(), context);
  results.Close();
}

}  // namespace tiletune::api
