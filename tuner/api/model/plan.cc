#include "tuner/api/model/plan.h"

#include <regex>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "tuner/api/model/dims.h"
#include "tuner/model/graph/print.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::api {
namespace {

constexpr std::string_view kDumpMark = "# tiletune's graph after the pass ";

bool IsDump(const std::filesystem::path& file) {
  return is_regular_file(file) && ReadStart(file, kDumpMark.size()) == kDumpMark;
}

// The first takes away those of an earlier model, which may have had more passes.
void Dump(const std::string& folder, int number, std::string_view pass, const model::Graph& graph,
          OutputGuard& guard) {
  static const std::regex kName(R"(\d\d-[a-z-]+\.txt)");
  const std::filesystem::path file =
      std::filesystem::path(folder) / fmt::format("{:02}-{}.txt", number, pass);
  guard.ClaimOwn(file, IsDump);
  CreateFolder(folder);
  for (const std::filesystem::path& old : std::filesystem::directory_iterator(folder)) {
    if (number == 1 && std::regex_match(old.filename().string(), kName) && IsDump(old)) remove(old);
  }
  WriteFile(file, fmt::format("{}{}\n{}", kDumpMark, pass, Print(graph)));
}

}  // namespace

model::OnnxGraph ReadModel(const std::string& path, const ModelOptions& options,
                           const Context& context) {
  options.Check();
  model::OnnxGraph graph = model::ReadOnnx(path);
  SetOptions(graph, path, options, context);
  return graph;
}

std::string AskForDims(const model::OnnxGraph& graph, const std::string& path) {
  std::vector<std::string> options;
  for (const std::string& name : MissingDims(graph))
    options.push_back("--dim " + ShellQuote(name + "=N"));
  if (options.empty()) return "";
  return fmt::format("'{}' has {} with no value; add {}, where N may be bounds such as 1..512",
                     path, Count(std::ssize(options), "symbolic dimension"), Join(options, " "));
}

model::OnnxGraph ReadFixedModel(const std::string& path, const ModelOptions& options,
                                const Context& context) {
  model::OnnxGraph graph = ReadModel(path, options, context);
  if (const std::string request = AskForDims(graph, path); !request.empty())
    throw InputError("{}", request);
  MakeLabelsUnique(graph);
  return graph;
}

WorkloadList ModelPlan::Layers(const std::string& path, const ModelOptions& options,
                               const std::string& cache) const {
  WorkloadList list{.models = {path},
                    .external_data = onnx.external_data,
                    .cache = !cache.empty() ? cache : (planned.HasColdWeights() ? "cold" : "warm")};
  std::vector<std::string> source = SpellModelOptions(options);
  source.insert(source.begin(), std::filesystem::path(path).filename());
  LayerList& names = list.layer_lists.emplace_back(LayerList{Join(source, " ")});
  std::map<std::string, std::string> modules;
  for (const model::Node& node : onnx.nodes) modules[node.Label()] = node.module;
  for (const auto& [workload, count, calls, lead, is_extra, layers] : planned.Workloads()) {
    list.entries.push_back(
        {"", workload, is_extra ? calls : std::max(calls, 1.0), true, lead, is_extra});
    for (const auto& [node, repeats] : layers) {
      const std::string& name = modules[node].empty() ? node : modules[node];
      names.layers.push_back({name, Spell(workload), repeats});
    }
  }
  return list;
}

ModelPlan PlanFile(model::OnnxGraph onnx, const ModelOptions& options, OutputGuard guard) {
  using enum model::Math;
  model::PlanOptions planning{options.strict_math ? kStrict : (options.fast_math ? kFast : kUsual),
                              options.max_workspace.value_or(INT64_MAX), options.conversion};
  guard.ProtectExternalData(onnx.external_data);
  int passes = 0;
  if (!options.dump_passes.empty()) {
    planning.after_pass = [&](std::string_view pass, const model::Graph& graph) {
      Dump(options.dump_passes, ++passes, pass, graph, guard);
    };
  }
  model::PlannedModel planned = PlanModel(onnx, planning);
  return {std::move(onnx), std::move(planned)};
}

void DumpLastPass(const model::Graph& graph, const ModelOptions& options, OutputGuard guard) {
  if (!options.dump_passes.empty()) Dump(options.dump_passes, 99, "fit-device", graph, guard);
}

void NoteRaisedBounds(const ModelPlan& plan, const Context& context) {
  const std::vector<std::string> names = SymbolicDims(plan.onnx);
  for (const model::GraphSymbol& s : plan.planned.graph.symbols()) {
    const auto& [id, name, low, high, usual] = s.symbol;
    if (std::ranges::count(names, name) > 0 && low > plan.onnx.ranges.at(name).low)
      context.Note(fmt::format("the model needs '{}' to be at least {}, so its bounds are {}..{}",
                               name, low, low, high));
  }
}

void WarnIfUnsupported(const ModelPlan& plan, const std::string& path, const Context& context) {
  if (plan.planned.unsupported.empty()) return;
  context.Warn(
      fmt::format("'{}' cannot be compiled, and layers after these may be left out:", path));
  for (const std::string& line : ListUnsupported(plan.planned.unsupported)) context.Note(line);
}

}  // namespace tiletune::api
