#include "tuner/api/model/compile.h"

#include "common/clock.h"
#include "common/cores.h"
#include "common/files.h"
#include "common/text_file.h"
#include "tuner/api/any_m.h"
#include "tuner/api/model/conversion.h"
#include "tuner/api/model/package_runner.h"
#include "tuner/api/model/plan.h"
#include "tuner/log/decisions.h"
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

void CheckOptions(const CompileOptions& options) {
  if (options.output.empty() && !options.advice)
    throw InputError("-o is required, unless with --advice; see tiletune model compile --help");
  if (!IsUtf8(options.name))
    throw InputError("--name is not UTF-8 text; use a terminal or a script in UTF-8");
  if (options.tune_seconds && !options.snapshot.empty())
    throw InputError(
        "--tune needs the device itself; give --agent in place of --snapshot, or leave it out");
  if (options.max_submit_seconds && !options.request.WantsGpu())
    throw InputError("--max-submit is for a GPU; add --device vulkan, or leave it out");
  if (options.max_submit_seconds >= 1)
    throw InputError("--max-submit is a second or more; write it with its unit, as in 4ms");
}

void WarnOfGarbledText(const model::OnnxGraph& onnx, const Context& context) {
  const auto is_garbled = [](const model::Declaration& edge) { return !IsUtf8(edge.description); };
  if (!IsUtf8(onnx.description) || std::ranges::any_of(onnx.inputs, is_garbled) ||
      std::ranges::any_of(onnx.outputs, is_garbled))
    context.Warn(
        "a description in the model is not UTF-8 text; replace it with tiletune model describe");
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

// Other weights make no other graph.
GraphOnDevice KeyOf(const ModelPlan& plan, const model::ModelDevices& devices) {
  const std::string beside =
      devices.gpu ? fmt::format("{} {}", devices.cpu.fingerprint, devices.cpu.target.threads) : "";
  return {Hash(fmt::format("{}{}{}", Print(plan.planned.graph),
                           plan.planned.options.max_workspace_bytes, beside)),
          devices.main()};
}

// It goes on from the result's answers. `seconds` are for tuning the graph.
void Build(const CompileOptions& options, const ModelPlan& plan, const std::string& cache,
           std::optional<double> seconds, Results& results, const Context& context,
           CompileResult& result) {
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

ModelRun Check(const CompileOptions& options, std::string_view package, model::OnnxGraph onnx,
               const Context& context) {
  RunModelOptions running;
  static_cast<DeviceOptions&>(running) = options;
  // A CPU's build, where the GPU could run nothing of the model.
  std::vector<PackagedModel> builds = ReadModelPackage(package);
  if (options.request.WantsGpu() && !IsMixed(builds.front().program))
    running.request = {.threads = options.request.threads};
  ModelRun run = RunBuilds(running, std::move(builds), {Tensors()}, std::move(onnx), context);
  if (!run.failure) return run;
  throw JobError(
      "the package fails its check, and is not written: {}: {}; compile without --tune to look "
      "into it with model run",
      Name(run.failure->fault), run.failure->detail);
}

}  // namespace

int64_t CountSteps(const Program& program, fb::Engine engine) {
  return std::ranges::count(program.steps, engine, &fb::StepT::engine);
}

CompileResult Compile(const CompileOptions& options, const Context& context) {
  const InterruptScope scope(context.cancel);
  CheckOptions(options);
  model::OnnxGraph onnx = ReadFixedModel(options.model, options, context);
  OutputGuard guard({options.model}, options);
  guard.ProtectExternalData(onnx.external_data);
  guard.Claim(options.output, FileKind::kPackage);
  WarnOfGarbledText(onnx, context);
  ModelPlan plan = PlanFile(std::move(onnx), options, guard);
  if (!plan.planned.unsupported.empty()) {
    throw InputError("'{}' cannot be compiled:\n{}", options.model,
                     Join(ListUnsupported(plan.planned.unsupported), "\n"));
  }
  NoteRaisedBounds(plan, context);
  const WorkloadList layers = plan.Layers(options.model, options, options.cache);

  const DeviceFacts facts =
      FindDevice(ForFindingMachine(options), Log::ForReading(options.db), context).facts;
  CompileResult result{model::SelectDevices(facts, options.request)};
  const Stopwatch tuning;
  if (options.tune_seconds) result.tuning = TuneLayers(options, layers, result.devices, context);

  Results results(options.db, context);
  const auto seconds_left =
      options.tune_seconds ? std::optional(*options.tune_seconds - tuning.Seconds()) : std::nullopt;
  const GraphOnDevice key = KeyOf(plan, result.devices);
  result.answers = FindAnswers(results.log(), key);
  Build(options, plan, layers.cache, seconds_left, results, context, result);
  DumpLastPass(result.compilation.graph, options, guard);
  const model::CompiledModel& compiled = result.compilation.compiled;
  if (result.devices.gpu && !IsMixed(compiled.program))
    context.Warn("nothing of the model can run on the GPU, so this is a CPU's build; see --advice");
  if (options.conversion.state == "f16" &&
      std::ranges::none_of(result.compilation.graph.states, &model::GraphState::is_in_place))
    context.Warn("--state-type changes nothing, as no state is a cache that is written in place");
  if (!options.output.empty() || options.require_tuned)
    ReportUntuned(options, result.layers, !result.answers.empty(), layers, results.log(), context);
  results.Close();
  if (options.output.empty() && !options.tune_seconds) return result;

  const std::string name =
      options.name.empty() ? std::filesystem::path(options.model).stem().string() : options.name;
  // The package has the weights now, and what follows makes its own copies of any that were
  // changed.
  plan.planned = {};
  result.compilation.graph = {};
  if (options.conversion.is_asked()) {
    WarnOfConversion(options.conversion, result.layers, context);
    result.movement = MeasureConversion(plan.onnx, compiled.Named(name), context);
  }
  const auto write = [&](const Sink& sink) {
    result.file_bytes = 0;
    WriteModelPackage(std::array{compiled.Named(name)}, [&](std::string_view piece) {
      sink(piece);
      result.file_bytes += options.output.empty() ? 0 : piece.size();
      compiled.constants->DropPages();
    });
  };
  if (options.tune_seconds) {
    SpillFile package;
    write(std::bind_front(&SpillFile::Append, &package));
    result.check = Check(options, package.Map(), plan.onnx, context);
  }
  if (const std::optional<GraphTuning>& tuned = result.graph_tuning) {
    Log log = Log::ForWriting(options.db);
    AppendDecisions(log, key, {name, result.answers, tuned->seconds, tuned->untuned_seconds});
  }
  if (!options.output.empty()) {
    FileUpdate update;
    update.AddInPieces(options.output, write);
    update.Commit();
  }
  return result;
}

Json ToJson(const CompileOptions& options, const CompileResult& result) {
  const model::ModelDevices& devices = result.devices;
  const Program& program = result.compilation.compiled.program;
  Json answer = {{"file", options.output.empty() ? Json() : Json(options.output)},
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
                 {"decisions", result.answers},
                 {"workloads", Json::array()}};
  for (const auto& [kernel, count] : result.layers) {
    Json& row = answer["workloads"].emplace_back(ToJson(kernel.task, kernel.choice.record));
    row.update({{"config", Spell(kernel.choice.config)},
                {"config_source", kernel.choice.source},
                {"trials", kernel.trials},
                {"count", count}});
  }
  if (const std::optional<WorkspaceCost>& cost = result.workspace_cost) {
    answer["workspace"] = {{"limit_bytes", *options.max_workspace},
                           {"unlimited_bytes", cost->free_bytes},
                           {"cuts", result.compilation.cuts},
                           {"estimated_seconds", cost->seconds},
                           {"unlimited_estimated_seconds", cost->free_seconds}};
  }
  if (const std::optional<Movement>& moved = result.movement)
    answer["moved"] = {
        {"output", moved->output}, {"typical", moved->typical}, {"largest", moved->largest}};
  if (result.check) {
    answer.update({{"tuning", Json::array()}, {"check", ToJson(*result.check)}});
    for (const TuneRow& row : result.tuning.rows) answer["tuning"].push_back(ToJson(row));
  }
  if (const std::optional<GraphTuning>& tuned = result.graph_tuning)
    answer["graph_tuning"] = {{"trials", tuned->trials},
                              {"seconds", tuned->seconds},
                              {"untuned_seconds", tuned->untuned_seconds}};
  if (options.advice) answer["advice"] = Json::array();
  for (const auto& [node, type, backend, reason] : result.advice)
    answer["advice"].push_back(
        {{"node", node}, {"operator", type}, {"backend", backend}, {"reason", reason}});
  return answer;
}

}  // namespace tiletune::api
