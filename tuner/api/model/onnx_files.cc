#include "tuner/api/model/onnx_files.h"

#include "common/error.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "tuner/api/model/dims.h"
#include "tuner/model/edits/edits.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::api {
namespace {

// What has been inferred takes the place of what the file declares.
std::vector<model::Declaration> Inferred(std::vector<model::Declaration> ports,
                                         const model::Lowered& lowered) {
  for (model::Declaration& port : ports) {
    const model::Value* value = lowered.Find(port.name);
    if (value == nullptr) continue;
    port.type = TraitsOf(value->element).name;
    port.dims = model::DimsOf(value->shape);
  }
  return ports;
}

Json ListEdges(const std::vector<model::Declaration>& ports) {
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

OutputGuard ClaimModel(const OnnxOptions& options, const model::OnnxGraph& graph) {
  OutputGuard guard({options.model});
  guard.ProtectExternalData(graph.external_data);
  guard.Claim(options.output, FileKind::kModel);
  // Such as another model's external data.
  if (!NamesAModel(options.output) && HoldsAnything(options.output)) {
    throw InputError("-o {} would overwrite a file that is not a model; name an .onnx file",
                     options.output);
  }
  return guard;
}

// The file that the graph's weights would go into.
void ClaimExternalData(OutputGuard& guard, const model::OnnxGraph& graph, const std::string& path) {
  if (const auto data = model::ExternalDataFor(graph, path))
    guard.ClaimOwn(*data, model::IsOwnExternalData);
}

}  // namespace

ModelStats MeasureModel(const OnnxOptions& options, const Context& context) {
  const InterruptScope scope(context.cancel);
  const auto read = options.dump_passes.empty() ? ReadModel : ReadFixedModel;
  const auto [onnx, planned] =
      PlanFile(read(options.model, options, context), options, OutputGuard({options.model}));
  const std::unique_ptr<model::Lowered> lowered = Lower(onnx);
  const std::string request = AskForDims(onnx, options.model);
  if (!request.empty()) context.Note(request + " for its FLOPs and workloads");
  std::vector<model::GraphSymbol> dims = planned.graph.symbols();
  std::erase_if(dims, [](const model::GraphSymbol& s) { return s.symbol.name == kRunCounter; });
  return {onnx.opset,
          onnx.inputs,
          Inferred(onnx.outputs, *lowered),
          MissingDims(onnx),
          model::MeasureModel(onnx, *lowered),
          planned.Workloads(),
          planned.unsupported,
          dims};
}

Json ToJson(const ModelStats& stats) {
  Json answer = {{"opset", stats.opset},
                 {"inputs", ListEdges(stats.inputs)},
                 {"outputs", ListEdges(stats.outputs)},
                 {"missing_dims", stats.missing_dims},
                 {"operators", stats.size.nodes},
                 {"parameters", stats.size.parameters},
                 {"parameter_bytes", stats.size.parameter_bytes},
                 {"flops", stats.size.are_flops_whole ? Json(stats.size.flops) : Json()},
                 {"workloads", Json::array()},
                 {"unsupported", Json::array()}};
  for (const model::ModelWorkload& w : stats.workloads)
    answer["workloads"].push_back(
        {{"workload", Spell(w.workload)}, {"count", w.count}, {"flops", w.workload->Flops()}});
  answer["dims"] = Json::array();
  for (const model::GraphSymbol& s : stats.dims)
    answer["dims"].push_back({{"name", s.symbol.name},
                              {"min", s.symbol.low},
                              {"max", s.symbol.high},
                              {"usual", s.symbol.usual}});
  for (const model::Unsupported& node : stats.unsupported)
    answer["unsupported"].push_back(
        {{"node", node.node}, {"operator", node.type}, {"reason", node.reason}});
  return answer;
}

ConvertResult ConvertModel(const OnnxOptions& options, const Context& context) {
  const InterruptScope scope(context.cancel);
  model::OnnxGraph graph = ReadModel(options.model, options, context);
  OutputGuard guard = ClaimModel(options, graph);
  ClaimExternalData(guard, graph, options.output);
  const auto& [weights, precision, act, state] = options.conversion;
  if (options.fast_math || options.max_workspace || !(weights + precision + act + state).empty()) {
    context.Warn(
        "--weights, --precision, --act, --state-type, --fast-math and --max-workspace do not "
        "change an .onnx file; give them to model compile");
  }
  const auto nodes_before = std::ssize(graph.nodes);
  graph.ranges.clear();  // The file is to suit any size.
  const model::RuleCounts counts = ApplyRules(graph, options.strict_math);
  ClaimExternalData(guard, graph, options.output);  // The rules may have made it larger.
  WriteOnnx(graph, options.output);
  return {nodes_before, std::ssize(graph.nodes), counts};
}

Json ToJson(const OnnxOptions& options, const ConvertResult& result) {
  Json rules = Json::object();
  for (const auto& [rule, count] : result.rules) rules[rule] = count;
  return {{"file", options.output},
          {"nodes_before", result.nodes_before},
          {"nodes", result.nodes},
          {"rules", rules}};
}

EditResult EditModel(const EditOptions& options, const Context& context) {
  const InterruptScope scope(context.cancel);
  model::OnnxGraph graph = model::ReadOnnx(options.model);
  OutputGuard guard = ClaimModel(options, graph);
  const std::vector<std::string> dims = SymbolicDims(graph);
  for (const auto& [name, extent] : options.dims) {
    if (!extent.is_fixed()) {
      throw InputError(
          "an .onnx file holds no bounds; give --dim {}=N, or give them to model compile", name);
    }
    if (std::ranges::count(dims, name) > 0) continue;
    throw InputError("no input has a dimension named '{}'; {}", name,
                     dims.empty() ? "their shapes are fixed" : "they have " + Join(dims, ", "));
  }
  SetFixedDims(graph, options.dims);
  const model::EditReport report = ApplyEdits(graph, options.edits);
  ClaimExternalData(guard, graph, options.output);
  WriteOnnx(graph, options.output);
  for (const std::string& warning : report.warnings) context.Warn(warning);
  return {report.done, graph.inputs, graph.outputs};
}

Json ToJson(const EditOptions& options, const EditResult& result) {
  return {{"file", options.output},
          {"edits", result.done},
          {"inputs", ListEdges(result.inputs)},
          {"outputs", ListEdges(result.outputs)}};
}

}  // namespace tiletune::api
