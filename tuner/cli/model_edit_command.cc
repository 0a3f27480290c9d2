#include <algorithm>

#include "tuner/cli/commands.h"
#include "tuner/cli/log_files.h"
#include "tuner/cli/model_files.h"
#include "tuner/cli/output.h"
#include "tuner/cli/terminal.h"
#include "tuner/model/edits/editor.h"
#include "tuner/model/edits/edits.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {
namespace {

void Print(const model::EditReport& report, const model::Graph& graph, const std::string& file) {
  for (const std::string& line : report.done) fmt::print("{}\n", Printable(line));
  fmt::print("wrote {}\n", file);
  Table table;
  for (const auto& [kind, list] : {std::pair{"input", &graph.inputs}, {"output", &graph.outputs}}) {
    for (const model::Declaration& port : *list)
      table.push_back({kind, port.name, FormatType(port), port.description});
  }
  PrintTable(table, "  ");
}

int Edit(const Arguments& a) {
  if (a.edits.empty()) throw InputError("no edit is given; see tiletune model edit --help");
  RefuseToOverwriteLog(a.file);
  model::Graph graph = ReadModel(a, a.model);
  const model::EditReport report = ApplyEdits(graph, a.edits);
  WriteOnnx(graph, a.file);
  std::ranges::for_each(report.warnings, Warn);
  if (a.json) {
    PrintJson({{"file", a.file},
               {"edits", report.done},
               {"inputs", ToJson(graph.inputs)},
               {"outputs", ToJson(graph.outputs)}});
  } else {
    Print(report, graph, a.file);
  }
  return 0;
}

}  // namespace

Command ModelEditCommand() {
  return {"model edit",
          "Adapt a model's inputs and outputs to an application; edits apply in the order given",
          "model edit model.onnx -o camera.onnx --camera image nv12,divisor=255 --crop image "
          "max=1920x1080",
          {Takes::kModel, Takes::kRequiredOutputFile, Takes::kEdits, Takes::kJson},
          Edit};
}

}  // namespace tiletune
