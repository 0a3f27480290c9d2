#include "tuner/api/model/compile.h"

namespace tiletune::api {
namespace {

Json BuildToJson(const CompileOptions& options, const CompiledBuild& build) {
  const model::ModelDevices& devices = build.devices;
  const Program& program = build.compilation.compiled.program;
  Json answer = {{"device", devices.main().name},
                 {"threads", devices.cpu.target.threads},
                 {"features", program.features},
                 {"gpu_features", program.gpu_features},
                 {"steps", program.steps.size()},
                 {"gpu_steps", CountSteps(program, fb::Engine::Gpu)},
                 {"copies", CountSteps(program, fb::Engine::Copy)},
                 {"kernels", program.kernels.size()},
                 {"arena_bytes", model::WorkspaceBytes(program)},
                 {"gpu_arena_bytes", model::WorkspaceBytes(program, true)},
                 {"decisions", build.answers},
                 {"workloads", Json::array()}};
  for (const auto& [kernel, count] : build.layers) {
    Json& row = answer["workloads"].emplace_back(ToJson(kernel.task, kernel.choice.record));
    row.update({{"config", Spell(kernel.choice.config)},
                {"config_source", kernel.choice.source},
                {"trials", kernel.trials},
                {"count", count}});
  }
  if (const std::optional<WorkspaceCost>& cost = build.workspace_cost) {
    answer["workspace"] = {{"limit_bytes", *options.max_workspace},
                           {"unlimited_bytes", cost->free_bytes},
                           {"cuts", build.compilation.cuts},
                           {"estimated_seconds", cost->seconds},
                           {"unlimited_estimated_seconds", cost->free_seconds}};
  }
  if (build.check) {
    answer.update({{"tuning", Json::array()}, {"check", ToJson(*build.check)}});
    for (const TuneRow& row : build.tuning.rows) answer["tuning"].push_back(ToJson(row));
  }
  if (const std::optional<GraphTuning>& tuned = build.graph_tuning)
    answer["graph_tuning"] = {{"trials", tuned->trials},
                              {"seconds", tuned->seconds},
                              {"untuned_seconds", tuned->untuned_seconds}};
  if (build.abi) answer.update({{"abi", build.abi->name}, {"is_fallback", build.is_fallback}});
  if (options.advice) answer["advice"] = Json::array();
  for (const auto& [node, type, backend, reason] : build.advice)
    answer["advice"].push_back(
        {{"node", node}, {"operator", type}, {"backend", backend}, {"reason", reason}});
  return answer;
}

}  // namespace

Json ToJson(const CompileOptions& options, const CompileResult& result) {
  Json answer = {{"file", options.output.empty() ? Json() : Json(options.output)},
                 {"bytes", result.file_bytes}};
  answer.update(BuildToJson(options, result.builds.front()));
  if (const std::optional<Movement>& moved = result.movement)
    answer["moved"] = {
        {"output", moved->output}, {"typical", moved->typical}, {"largest", moved->largest}};
  if (!options.abis.empty()) answer["files"] = result.files;
  if (!result.java_class.empty()) answer["java_class"] = result.java_class;
  if (options.abis.empty() && result.builds.size() == 1) return answer;
  for (const CompiledBuild& build : result.builds)
    answer["builds"].push_back(BuildToJson(options, build));
  return answer;
}

}  // namespace tiletune::api
