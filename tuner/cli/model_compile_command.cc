#include <algorithm>
#include <filesystem>

#include "common/error.h"
#include "common/files.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/lookup.h"
#include "tuner/cli/machines.h"
#include "tuner/cli/model_files.h"
#include "tuner/cli/output.h"
#include "tuner/model/assemble.h"

namespace tiletune {
namespace {

struct Layer {
  Task task;
  ConfigChoice choice;
  int count;
};

// A kernel that was tuned in the other cache mode is still better than the default.
Layer LookUpLayer(const model::ModelWorkload& layer, const Device& device, const std::string& cache,
                  const Log& log) {
  const Task other{layer.workload, device, cache == "cold" ? "warm" : "cold"};
  const Task preferred{layer.workload, device, cache};
  const Task& task = !log.Best(preferred) && log.Best(other) ? other : preferred;
  return {task, LookUpConfig(std::nullopt, task, log), layer.count};
}

void ReportUntuned(const Arguments& a, const std::vector<Layer>& layers, const Log& log) {
  std::vector<std::string> lines;
  for (const Layer& layer : layers) {
    if (layer.choice.record) continue;
    lines.push_back(fmt::format("  {}: {}", Spell(layer.task.workload),
                                ExplainAbsence(layer.task.workload, log)));
  }
  if (lines.empty()) return;
  const std::string share =
      fmt::format("{} of {}", lines.size(), Count(std::ssize(layers), "workload"));
  if (a.require_tuned)
    throw JobError("--require-tuned is not met by {}; run tune on the model:\n{}", share,
                   Join(lines, "\n"));
  Note(fmt::format("the default config stands in for {}; run tune on the model for more speed:",
                   share));
  std::ranges::for_each(lines, Note);
}

void PrintResult(const Arguments& a, const Device& device, const std::vector<Layer>& layers,
                 const model::CompiledModel& compiled, size_t bytes) {
  Json rows = Json::array();
  int tuned = 0;
  for (const Layer& layer : layers) {
    Json& row = rows.emplace_back(ToJson(layer.task, layer.choice.record));
    row.update({{"config", Spell(layer.choice.config)},
                {"config_source", layer.choice.source},
                {"count", layer.count}});
    tuned += layer.choice.record ? 1 : 0;
  }
  const Program& program = compiled.program;
  if (a.json) {
    return PrintJson({{"file", a.file},
                      {"bytes", bytes},
                      {"device", device.name},
                      {"threads", device.target.threads},
                      {"features", program.features},
                      {"steps", program.steps.size()},
                      {"kernels", program.kernels.size()},
                      {"arena_bytes", compiled.arena_bytes},
                      {"workloads", rows}});
  }
  fmt::print("wrote {} for {}\n", a.file, compiled.model.device);
  PrintTable({{"size", FormatBytes(static_cast<double>(bytes))},
              {"arena", FormatBytes(static_cast<double>(compiled.arena_bytes))},
              {"steps", fmt::format("{}, with {}", program.steps.size(),
                                    Count(std::ssize(program.kernels), "kernel"))},
              {"tuned", fmt::format("{} of {}", tuned, Count(std::ssize(layers), "workload"))}},
             "  ");
}

int Compile(const Arguments& a) {
  namespace fs = std::filesystem;
  if (a.request.WantsGpu())
    throw InputError("models are compiled for the CPU; leave out --device vulkan");
  if (std::error_code error; fs::equivalent(a.model, a.file, error))
    throw InputError("-o {} would overwrite the model; name a .ttpkg file", a.file);
  model::PlannedModel planned = PlanModelFile(a, a.model);
  if (!planned.unsupported.empty()) {
    throw InputError(
        "'{}' cannot be compiled; export it without these, or with other settings:\n{}", a.model,
        Join(ListUnsupported(planned.unsupported), "\n"));
  }
  for (const std::string& warning : planned.flow.warnings) Warn(warning);
  const Log log = Log::ForReading(a.db);
  const Device device = FindDevice(a, log);
  const std::string cache = !a.is_cache_given && planned.HasColdWeights() ? "cold" : a.cache;
  std::vector<Layer> layers;
  for (const model::ModelWorkload& layer : planned.Workloads())
    layers.push_back(LookUpLayer(layer, device, cache, log));
  ReportUntuned(a, layers, log);

  model::ChosenKernels kernels;
  for (const auto& [task, choice, count] : layers) {
    ThrowIfInterrupted();
    kernels[Spell(task.workload)] = {choice.config, BuildChosen(task, choice),
                                     choice.record.has_value()};
  }
  model::CompiledModel compiled = AssembleModel(std::move(planned.flow), device.target, kernels);
  compiled.model.device = fmt::format("{} ({}, {})", device.name, device.target.isa.name,
                                      Count(device.target.threads, "thread"));
  compiled.model.threads = device.target.threads;
  compiled.model.is_strict = a.strict_math;
  const std::string bytes = WriteModelPackage(
      {fs::path(a.model).stem(), compiled.program, compiled.model, compiled.constants});
  WriteFile(a.file, bytes);
  PrintResult(a, device, layers, compiled, bytes.size());
  return 0;
}

}  // namespace

Command ModelCompileCommand() {
  return {"model compile",
          "Build a package of a model, with the log's best kernels",
          "model compile model.onnx --dim batch=1 -o model.ttpkg",
          {Takes::kModel, Takes::kRequiredOutputFile, Takes::kModelOptions, Takes::kRequireTuned,
           Takes::kDevice, Takes::kSnapshot, Takes::kAgent, Takes::kLog, Takes::kJson},
          Compile};
}

}  // namespace tiletune
