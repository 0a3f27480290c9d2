#include "tuner/cli/model_files.h"

#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "tuner/cli/output.h"
#include "tuner/cli/terminal.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {

bool NamesAModel(const std::string& argument) { return Lowercase(argument).ends_with(".onnx"); }

model::Graph ReadModel(const Arguments& a, const std::string& path) {
  model::Graph graph = model::ReadOnnx(path);
  const std::vector<std::string> names = SymbolicDims(graph);
  for (const auto& [name, extent] : a.dims) {
    if (std::ranges::count(names, name) > 0) continue;
    Warn(fmt::format("'{}' has no dimension named '{}'; {}", path, name,
                     names.empty() ? "its shapes are fixed" : "it has " + Join(names, ", ")));
  }
  SetDims(graph, a.dims);
  return graph;
}

std::string AskForDims(const model::Graph& graph, const std::string& path) {
  std::vector<std::string> options;
  for (const std::string& name : SymbolicDims(graph))
    options.push_back("--dim " + ShellQuote(name + "=N"));
  if (options.empty()) return "";
  return fmt::format("'{}' has {} with no value; add {}", path,
                     Count(std::ssize(options), "symbolic dimension"), Join(options, " "));
}

model::PlannedModel PlanModelFile(const Arguments& a, const std::string& path) {
  model::Graph graph = ReadModel(a, path);
  if (const std::string request = AskForDims(graph, path); !request.empty())
    throw InputError("{}", request);
  return PlanModel(std::move(graph), a.strict_math);
}

std::vector<std::string> ListUnsupported(const std::vector<model::Unsupported>& nodes) {
  std::vector<std::string> lines;
  for (const model::Unsupported& node : nodes)
    lines.push_back(Printable(fmt::format("  {} '{}': {}", node.type, node.node, node.reason)));
  return lines;
}

void ReadModels(Arguments& a) {
  for (const std::string& path : a.workloads) {
    if (!NamesAModel(path) || a.layers.contains(path)) continue;
    if (a.request.WantsGpu())
      throw InputError("models are compiled for the CPU; leave out --device vulkan");
    const model::PlannedModel model = PlanModelFile(a, path);
    if (!model.unsupported.empty()) {
      Warn(fmt::format("'{}' cannot be compiled, and layers after these may be left out:", path));
      std::ranges::for_each(ListUnsupported(model.unsupported), Note);
    }
    std::vector<NamedWorkload>& layers = a.layers[path];
    for (const auto& [workload, count] : model.Workloads())
      layers.push_back({"", workload, static_cast<double>(count)});
    if (layers.empty()) Note(fmt::format("'{}' has no matmul or convolution to tune", path));
    if (!a.is_cache_given && model.HasColdWeights()) a.cache = "cold";
  }
  if (!a.workloads.empty() && a.layers.empty() && !a.dims.empty())
    throw InputError("--dim is for a model; name an .onnx file, or leave it out");
}

}  // namespace tiletune
