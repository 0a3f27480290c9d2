#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/model_files.h"
#include "tuner/cli/output.h"
#include "tuner/model/size.h"

namespace tiletune {
namespace {

// What has been inferred takes the place of what the file declares.
std::vector<model::Declaration> Inferred(std::vector<model::Declaration> ports,
                                         const model::Lowered& lowered) {
  for (model::Declaration& port : ports) {
    const model::Value* value = lowered.Find(port.name);
    if (value == nullptr) continue;
    port.type = TraitsOf(value->element).name;
    port.dims.emplace(value->shape.begin(), value->shape.end());
  }
  return ports;
}

struct Stats {
  int opset;
  std::vector<model::Declaration> inputs;
  std::vector<model::Declaration> outputs;
  std::vector<std::string> missing_dims;
  model::ModelSize size;
  model::PlannedModel planned;
};

Json ToJson(const Stats& stats) {
  Json answer = {{"opset", stats.opset},
                 {"inputs", tiletune::ToJson(stats.inputs)},
                 {"outputs", tiletune::ToJson(stats.outputs)},
                 {"missing_dims", stats.missing_dims},
                 {"operators", stats.size.nodes},
                 {"parameters", stats.size.parameters},
                 {"parameter_bytes", stats.size.parameter_bytes},
                 {"flops", stats.size.are_flops_whole ? Json(stats.size.flops) : Json()},
                 {"workloads", Json::array()},
                 {"unsupported", Json::array()}};
  for (const auto& [workload, count] : stats.planned.Workloads())
    answer["workloads"].push_back(
        {{"workload", Spell(workload)}, {"count", count}, {"flops", workload->Flops()}});
  for (const model::Unsupported& node : stats.planned.unsupported)
    answer["unsupported"].push_back(
        {{"node", node.node}, {"operator", node.type}, {"reason", node.reason}});
  return answer;
}

std::string FormatFlops(double flops) { return FormatGflops(flops / 1e6) + " MFLOP"; }

void PrintSection(std::string_view title, const Table& table) {
  if (table.empty()) return;
  fmt::print("{}\n", title);
  PrintTable(table, "  ");
}

void Print(const Stats& stats) {
  for (const auto& [title, ports] :
       {std::pair{"inputs", &stats.inputs}, {"outputs", &stats.outputs}}) {
    Table table;
    for (const model::Declaration& port : *ports)
      table.push_back(
          {port.name, port.type, port.dims ? model::FormatDims(*port.dims) : "of unknown shape"});
    PrintSection(title, table);
  }
  Table operators;
  for (const auto& [type, count] : stats.size.nodes)
    operators.push_back({type, std::to_string(count)});
  PrintSection(fmt::format("operators (opset {})", stats.opset), operators);

  const model::ModelSize& size = stats.size;
  const std::string flops = size.are_flops_whole ? FormatFlops(size.flops)
                            : size.flops > 0     ? "at least " + FormatFlops(size.flops)
                                                 : "unknown";
  PrintTable({{"parameters", fmt::format("{} ({})", size.parameters,
                                         FormatBytes(static_cast<double>(size.parameter_bytes)))},
              {"FLOPs", flops}});
  Table workloads;
  for (const auto& [workload, count] : stats.planned.Workloads())
    workloads.push_back(
        {fmt::format("{} x", count), Spell(workload), FormatFlops(count * workload->Flops())});
  PrintSection("workloads", workloads);
  if (!stats.planned.unsupported.empty())
    fmt::print("unsupported\n{}\n", Join(ListUnsupported(stats.planned.unsupported), "\n"));
}

int ShowStats(const Arguments& a) {
  const model::OnnxGraph graph = ReadModel(a, a.model);
  const std::unique_ptr<model::Lowered> lowered = Lower(graph);
  const Stats stats{graph.opset,
                    graph.inputs,
                    Inferred(graph.outputs, *lowered),
                    SymbolicDims(graph),
                    MeasureModel(graph, *lowered),
                    PlanModel(graph, PlanOptionsOf(a))};
  a.json ? PrintJson(ToJson(stats)) : Print(stats);
  if (!stats.missing_dims.empty())
    Note(AskForDims(graph, a.model) + " for its FLOPs and workloads");
  return 0;
}

}  // namespace

Command ModelStatsCommand() {
  return {"model stats",
          "List a model's tensors, operators, size and workloads, and what is not supported",
          "model stats model.onnx --dim batch=1",
          {Takes::kModel, Takes::kModelOptions, Takes::kJson},
          ShowStats};
}

}  // namespace tiletune
