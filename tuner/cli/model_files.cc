#include "tuner/cli/model_files.h"

#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "tuner/cli/output.h"
#include "tuner/cli/terminal.h"
#include "tuner/model/backend/placement.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {

bool NamesAModel(const std::string& argument) { return Lowercase(argument).ends_with(".onnx"); }

model::OnnxGraph ReadModel(const Arguments& a, const std::string& path) {
  model::OnnxGraph graph = model::ReadOnnx(path);
  const std::vector<std::string> names = SymbolicDims(graph);
  for (const auto& [name, extent] : a.dims) {
    if (std::ranges::count(names, name) > 0) continue;
    Warn(fmt::format("'{}' has no dimension named '{}'; {}", path, name,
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

model::OnnxGraph ReadFixedModel(const Arguments& a, const std::string& path) {
  model::OnnxGraph graph = ReadModel(a, path);
  if (const std::string request = AskForDims(graph, path); !request.empty())
    throw InputError("{}", request);
  MakeLabelsUnique(graph);
  return graph;
}

void ClaimExternalData(OutputGuard& guard, const model::OnnxGraph& graph, const std::string& path) {
  if (const auto data = model::ExternalDataFor(graph, path))
    guard.ClaimOwn(*data, model::IsOwnExternalData);
}

model::PlanOptions PlanOptionsOf(const Arguments& a) {
  using enum model::Math;
  return {a.strict_math ? kStrict : (a.fast_math ? kFast : kUsual),
          a.max_workspace.value_or(INT64_MAX)};
}

Json ToJson(const std::vector<model::Declaration>& ports) {
  Json list = Json::array();
  for (const model::Declaration& port : ports) {
    Json shape = port.dims ? Json::array() : Json();
    for (const model::Dim& dim : port.dims.value_or(std::vector<model::Dim>()))
      std::visit([&](const auto& extent) { shape.push_back(extent); }, dim);
    list.push_back({{"name", port.name},
                    {"type", port.type},
                    {"shape", shape},
                    {"description", port.description}});
  }
  return list;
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
    const model::OnnxGraph graph = ReadFixedModel(a, path);
    a.external_data.insert(a.external_data.end(), graph.external_data.begin(),
                           graph.external_data.end());
    const model::PlannedModel model = PlanModel(graph, PlanOptionsOf(a));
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
  if (!a.workloads.empty() && a.layers.empty() && (!a.dims.empty() || a.max_workspace)) {
    throw InputError("{} is for a model; name an .onnx file, or leave it out",
                     a.max_workspace ? "--max-workspace" : "--dim");
  }
}

void KeepLayersForGpu(Arguments& a, const Device& gpu) {
  for (auto& [path, layers] : a.layers) {
    std::erase_if(layers, [&](const NamedWorkload& layer) {
      const std::optional<std::string> reason = model::WhyNotOnGpu(layer.workload, gpu.target);
      if (reason)
        Note(fmt::format("left to the CPU, for which it can be tuned apart: {}", *reason));
      return reason.has_value();
    });
  }
}

}  // namespace tiletune
