#include "tuner/api/model/compile.h"

#include "common/files.h"
#include "common/text_file.h"
#include "tuner/api/export_devices.h"
#include "tuner/api/model/build.h"
#include "tuner/api/model/build_requests.h"
#include "tuner/api/model/conversion.h"
#include "tuner/api/model/library_output.h"

namespace tiletune::api {
namespace {

void CheckOptions(const CompileOptions& options) {
  if (options.output.empty() && !options.advice)
    throw InputError("-o is required, unless with --advice; see tiletune model compile --help");
  if (!IsUtf8(options.name))
    throw InputError("--name is not UTF-8 text; use a terminal or a script in UTF-8");
  const std::vector<DeviceOptions> devices = ListDeviceOptions(options, options);
  if (options.tune_seconds && !devices.front().snapshot.empty())
    throw InputError(
        "--tune needs the device itself; give --agent in place of --snapshot, or leave it out");
  if (options.abis.empty() && (NamesAnArchive(options.output) || !options.java_package.empty()))
    throw InputError("an Android archive needs its ABI; add --abi android-arm64");
  if (options.abis.empty() && options.no_fallback)
    throw InputError("--no-fallback is for a library; add --abi, or leave it out");
  const auto is_gpu = [](const DeviceOptions& one) { return one.request.WantsGpu(); };
  if (options.max_submit_seconds && std::ranges::none_of(devices, is_gpu))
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

void WritePackageOf(std::span<const CompiledBuild> builds, const std::string& name,
                    const Sink& sink) {
  std::vector<PackagedModel> named;
  for (const CompiledBuild& build : builds) named.push_back(build.compilation.compiled.Named(name));
  WriteModelPackage(named, [&](std::string_view piece) {
    sink(piece);
    for (const CompiledBuild& build : builds) build.compilation.compiled.constants->DropPages();
  });
}

ModelRun Check(const DeviceOptions& options, const CompiledBuild& build, const std::string& name,
               model::OnnxGraph onnx, const Context& context) {
  SpillFile package;
  WritePackageOf({&build, 1}, name, std::bind_front(&SpillFile::Append, &package));
  RunModelOptions running;
  static_cast<DeviceOptions&>(running) = options;
  // A CPU's build, where the GPU could run nothing of the model.
  std::vector<PackagedModel> builds = ReadModelPackage(package.Map());
  if (options.request.WantsGpu() && !IsMixed(builds.front().program))
    running.request = {.threads = options.request.threads};
  ModelRun run = RunBuilds(running, std::move(builds), {Tensors()}, std::move(onnx), context);
  if (!run.failure) return run;
  throw JobError(
      "the package fails its check, and is not written: {}: {}; compile without --tune to look "
      "into it with model run",
      Name(run.failure->fault), run.failure->detail);
}

// The time for tuning is shared among the devices that were named.
CompileOptions OptionsFor(const BuildRequest& request, CompileOptions options, int64_t named) {
  static_cast<DeviceOptions&>(options) = request.options;
  if (options.tune_seconds) *options.tune_seconds /= static_cast<double>(named);
  if (request.is_fallback) options.tune_seconds.reset();
  if (!request.devices.gpu) options.max_submit_seconds.reset();
  return options;
}

// All that the choice among builds goes by.
auto TraitsOfBuild(const CompiledBuild& build) {
  const auto& [program, model, constants, sites] = build.compilation.compiled;
  return std::tuple(program.arch, program.features, program.gpu_features, model.threads,
                    model.cpu->core_ids, IsMixed(program) ? model.gpu->name : "",
                    build.abi ? build.abi->name : "");
}

void DropHiddenBuilds(std::vector<CompiledBuild>& builds, const Context& context) {
  std::vector<CompiledBuild> kept;
  for (CompiledBuild& build : builds) {
    const auto rival = std::ranges::find(kept, TraitsOfBuild(build), TraitsOfBuild);
    if (rival == kept.end()) {
      kept.push_back(std::move(build));
    } else if (!build.devices.main().IsLike(rival->devices.main())) {
      context.Note(
          fmt::format("a device cannot tell whether it is {} or {}, so both get the latter's build",
                      build.devices.main().name, rival->devices.main().name));
    }
  }
  builds = std::move(kept);
}

void WritePackageFile(const std::string& path, const std::string& name, CompileResult& result) {
  FileUpdate update;
  update.AddInPieces(path, [&](const Sink& sink) {
    WritePackageOf(result.builds, name, [&](std::string_view piece) {
      sink(piece);
      result.file_bytes += piece.size();
    });
  });
  update.Commit();
}

}  // namespace

bool NamesAnArchive(const std::string& path) { return Lowercase(path).ends_with(".aar"); }

int64_t CountSteps(const Program& program, fb::Engine engine) {
  return std::ranges::count(program.steps, engine, &fb::StepT::engine);
}

CompileResult Compile(const CompileOptions& options, const Context& context) {
  const InterruptScope scope(context.cancel);
  CheckOptions(options);
  model::OnnxGraph onnx = ReadFixedModel(options.model, options, context);
  std::vector<std::string> read = options.snapshots;
  read.push_back(options.model);
  OutputGuard guard(read, options);
  guard.ProtectExternalData(onnx.external_data);
  std::optional<LibraryOutput> library;
  if (options.abis.empty() || options.output.empty()) {
    guard.Claim(options.output, FileKind::kPackage);
  } else {
    library.emplace(options, guard);
  }
  WarnOfGarbledText(onnx, context);
  ModelPlan plan = PlanFile(std::move(onnx), options, guard);
  if (!plan.planned.unsupported.empty()) {
    throw InputError("'{}' cannot be compiled:\n{}", options.model,
                     Join(ListUnsupported(plan.planned.unsupported), "\n"));
  }
  NoteRaisedBounds(plan, context);
  const WorkloadList layers = plan.Layers(options.model, options, options.cache);

  const std::vector<BuildRequest> requests = ListBuildRequests(options, layers, context);
  const int64_t named = std::ranges::count(requests, false, &BuildRequest::is_fallback);
  CompileResult result;
  const auto make = [&](const BuildRequest& request) {
    CompiledBuild& build = result.builds.emplace_back(
        CompiledBuild{request.devices, request.abi, request.is_fallback});
    MakeBuild(OptionsFor(request, options, named), plan, layers, context, build);
  };
  std::ranges::for_each(requests, make);
  while (library && !options.no_fallback) {
    const std::optional<BuildRequest> fallback = NextFallback(requests, result.builds);
    if (!fallback) break;
    make(*fallback);
  }
  const model::Graph& graph = result.builds.front().compilation.graph;
  DumpLastPass(graph, options, guard);
  if (options.conversion.state == "f16" &&
      std::ranges::none_of(graph.states, &model::GraphState::is_in_place))
    context.Warn("--state-type changes nothing, as no state is a cache that is written in place");
  if (options.output.empty() && !options.tune_seconds) return result;

  const std::string name =
      options.name.empty() ? std::filesystem::path(options.model).stem().string() : options.name;
  std::map<size_t, GraphOnDevice> keys;
  for (size_t i = 0; i < requests.size(); ++i) {
    if (result.builds[i].graph_tuning) keys.emplace(i, KeyOf(plan, requests[i].devices));
  }
  // The builds have the weights now, and what follows makes its own copies of any that were
  // changed.
  plan.planned = {};
  for (CompiledBuild& build : result.builds) build.compilation.graph = {};
  if (options.conversion.is_asked()) {
    for (int64_t i = 0; i < named; ++i)
      WarnOfConversion(options.conversion, result.builds[i].layers, context);
    result.movement = MeasureConversion(
        plan.onnx, result.builds.front().compilation.compiled.Named(name), context);
  }
  for (int64_t i = 0; options.tune_seconds && i < named; ++i)
    result.builds[i].check = Check(requests[i].options, result.builds[i], name, plan.onnx, context);
  for (const auto& [i, key] : keys) {
    const CompiledBuild& build = result.builds[i];
    Log log = Log::ForWriting(options.db);
    AppendDecisions(
        log, key,
        {name, build.answers, build.graph_tuning->seconds, build.graph_tuning->untuned_seconds});
  }

  DropHiddenBuilds(result.builds, context);
  if (library) {
    library->Write(plan.onnx, context, result);
  } else if (!options.output.empty()) {
    WritePackageFile(options.output, name, result);
  }
  return result;
}

}  // namespace tiletune::api
