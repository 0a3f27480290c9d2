// model stats, model convert and model edit.

#include "tuner/api/model/onnx_files.h"
#include "tuner/cli/commands.h"
#include "tuner/model/edits/editor.h"

namespace tiletune::cli {
namespace {

std::string FormatFlops(double flops) { return FormatGflops(flops / 1e6) + " MFLOP"; }

void PrintSection(std::string_view title, const Table& table) {
  if (table.empty()) return;
  fmt::print("{}\n", title);
  PrintTable(table, "  ");
}

void Print(const api::ModelStats& stats) {
  for (const auto& [title, ports] :
       {std::pair{"inputs", &stats.inputs}, {"outputs", &stats.outputs}}) {
    Table table;
    for (const model::Declaration& port : *ports)
      table.push_back(
          {port.name, port.type, port.dims ? model::FormatDims(*port.dims) : "of unknown shape"});
    PrintSection(title, table);
  }
  Table dims;
  for (const model::GraphSymbol& s : stats.dims)
    dims.push_back({s.symbol.name, fmt::format("{}..{}", s.symbol.low, s.symbol.high),
                    fmt::format("usually {}", s.symbol.usual)});
  PrintSection("dimensions", dims);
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
  for (const model::ModelWorkload& w : stats.workloads)
    workloads.push_back({fmt::format("{} x", w.count), Spell(w.workload),
                         FormatFlops(w.count * w.workload->Flops())});
  PrintSection("workloads", workloads);
  if (!stats.unsupported.empty())
    fmt::print("unsupported\n{}\n", Join(api::ListUnsupported(stats.unsupported), "\n"));
}

void Print(const api::ConvertResult& result, const std::string& file) {
  Table table;
  for (const auto& [rule, count] : result.rules) table.push_back({rule, std::to_string(count)});
  PrintTable(table.empty() ? Table{{"no rule applies"}} : table);
  fmt::print("wrote {}: {} in place of {}\n", file, Count(result.nodes, "node"),
             result.nodes_before);
}

void Print(const api::EditResult& result, const std::string& file) {
  for (const std::string& line : result.done) fmt::print("{}\n", Printable(line));
  fmt::print("wrote {}\n", file);
  Table table;
  for (const auto& [kind, list] :
       {std::pair{"input", &result.inputs}, {"output", &result.outputs}}) {
    for (const model::Declaration& port : *list)
      table.push_back({kind, port.name, FormatType(port), port.description});
  }
  PrintTable(table, "  ");
}

}  // namespace

int ModelStatsCommand(Parser& p) {
  api::OnnxOptions options;
  const bool json = p.Parse(opt::ForStats(options));

  const api::ModelStats stats = api::MeasureModel(options, Console().context());
  json ? PrintJson(ToJson(stats)) : Print(stats);
  return 0;
}

int ModelConvertCommand(Parser& p) {
  api::OnnxOptions options;
  const bool json = p.Parse(opt::ForConvert(options));

  const api::ConvertResult result = api::ConvertModel(options, Console().context());
  json ? PrintJson(ToJson(options, result)) : Print(result, options.output);
  return 0;
}

int ModelEditCommand(Parser& p) {
  api::EditOptions options;
  const bool json = p.Parse(opt::ForEdit(options));
  if (options.edits.empty() && options.dims.empty())
    throw InputError("no edit is given; see tiletune model edit --help");

  const api::EditResult result = api::EditModel(options, Console().context());
  json ? PrintJson(ToJson(options, result)) : Print(result, options.output);
  return 0;
}

}  // namespace tiletune::cli
