#include "tuner/api/model/plan.h"

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "tuner/model/graph/print.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::api {
namespace {

constexpr std::string_view kDumpMark = "# tiletune's graph after the pass ";

void Dump(const std::string& folder, int number, std::string_view pass, const model::Graph& graph,
          OutputGuard& guard) {
  const std::filesystem::path file =
      std::filesystem::path(folder) / fmt::format("{:02}-{}.txt", number, pass);
  guard.ClaimOwn(file, [](const std::filesystem::path& old) {
    return ReadStart(old, kDumpMark.size()) == kDumpMark;
  });
  CreateFolder(folder);
  WriteFile(file, fmt::format("{}{}\n{}", kDumpMark, pass, Print(graph)));
}

}  // namespace

model::OnnxGraph ReadModel(const std::string& path, const ModelOptions& a, const Context& context) {
  if (a.strict_math && a.fast_math)
    throw InputError("--strict-math excludes --fast-math; keep one");
  model::OnnxGraph graph = model::ReadOnnx(path);
  const std::vector<std::string> names = SymbolicDims(graph);
  for (const auto& [name, extent] : a.dims) {
    if (std::ranges::count(names, name) > 0) continue;
    context.Warn(
        fmt::format("'{}' has no dimension named '{}'; {}", path, name,
                    names.empty() ? "its shapes are fixed" : "it has " + Join(names, ", ")));
  }
  SetDims(graph, a.dims);
  return graph;
}

std::string AskForDims(const model::OnnxGraph& graph, const std::string& path) {
  std::vector<std::string> options;
  for (const std::string& name : SymbolicDims(graph))
    options.push_back("--dim " + ShellQuote(name + "=N"));
  if (options.empty()) return "";
  return fmt::format("'{}' has {} with no value; add {}", path,
                     Count(std::ssize(options), "symbolic dimension"), Join(options, " "));
}

model::OnnxGraph ReadFixedModel(const std::string& path, const ModelOptions& a,
                                const Context& context) {
  model::OnnxGraph graph = ReadModel(path, a, context);
  if (const std::string request = AskForDims(graph, path); !request.empty())
    throw InputError("{}", request);
  MakeLabelsUnique(graph);
  return graph;
}

WorkloadList ModelPlan::Layers(const std::string& path, const std::string& cache) const {
  WorkloadList list{.models = {path},
                    .external_data = onnx.external_data,
                    .cache = !cache.empty() ? cache : (planned.HasColdWeights() ? "cold" : "warm")};
  for (const auto& [workload, count] : planned.Workloads())
    list.entries.push_back({"", workload, static_cast<double>(count), true});
  return list;
}

ModelPlan PlanFile(model::OnnxGraph onnx, const ModelOptions& a, OutputGuard guard) {
  using enum model::Math;
  model::PlanOptions options{a.strict_math ? kStrict : (a.fast_math ? kFast : kUsual),
                             a.max_workspace.value_or(INT64_MAX)};
  guard.ProtectExternalData(onnx.external_data);
  int passes = 0;
  if (!a.dump_passes.empty()) {
    options.after_pass = [&](std::string_view pass, const model::Graph& graph) {
      Dump(a.dump_passes, ++passes, pass, graph, guard);
    };
  }
  model::PlannedModel planned = PlanModel(onnx, options);
  return {std::move(onnx), std::move(planned)};
}

void DumpLastPass(const model::Graph& graph, const ModelOptions& a, OutputGuard guard) {
  if (!a.dump_passes.empty()) Dump(a.dump_passes, 99, "fit-device", graph, guard);
}

std::vector<std::string> ListUnsupported(const std::vector<model::Unsupported>& nodes) {
  std::vector<std::string> lines;
  for (const model::Unsupported& node : nodes)
    lines.push_back(Printable(fmt::format("  {} '{}': {}", node.type, node.node, node.reason)));
  return lines;
}

void WarnIfUnsupported(const ModelPlan& plan, const std::string& path, const Context& context) {
  if (plan.planned.unsupported.empty()) return;
  context.Warn(
      fmt::format("'{}' cannot be compiled, and layers after these may be left out:", path));
  for (const std::string& line : ListUnsupported(plan.planned.unsupported)) context.Note(line);
}

}  // namespace tiletune::api
