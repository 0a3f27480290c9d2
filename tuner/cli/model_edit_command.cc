#include <algorithm>
#include <filesystem>

#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/model_files.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/cli/terminal.h"
#include "tuner/model/edits/editor.h"
#include "tuner/model/edits/edits.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {
namespace {

void Print(const model::EditReport& report, const model::OnnxGraph& graph,
           const std::string& file) {
  for (const std::string& line : report.done) fmt::print("{}\n", Printable(line));
  fmt::print("wrote {}\n", file);
  Table table;
  for (const auto& [kind, list] : {std::pair{"input", &graph.inputs}, {"output", &graph.outputs}}) {
    for (const model::Declaration& port : *list)
      table.push_back({kind, port.name, FormatType(port), port.description});
  }
  PrintTable(table, "  ");
}

// Such as another model's external data.
void RefuseToOverwriteOthers(const Arguments& a) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (NamesAModel(a.file) || !fs::is_regular_file(a.file, error) ||
      fs::file_size(a.file, error) == 0)
    return;
  throw InputError("-o {} would overwrite a file that is not a model; name an .onnx file", a.file);
}

int Edit(const Arguments& a) {
  if (a.edits.empty() && a.dims.empty())
    throw InputError("no edit is given; see tiletune model edit --help");
  model::OnnxGraph graph = model::ReadOnnx(a.model);
  OutputGuard guard(a);
  guard.ProtectExternalData(graph.external_data);
  guard.Claim(a.file, FileKind::kModel);
  RefuseToOverwriteOthers(a);
  const std::vector<std::string> dims = SymbolicDims(graph);
  for (const auto& [name, extent] : a.dims) {
    if (std::ranges::count(dims, name) > 0) continue;
    throw InputError("no input has a dimension named '{}'; {}", name,
                     dims.empty() ? "their shapes are fixed" : "they have " + Join(dims, ", "));
  }
  SetDims(graph, a.dims);
  const model::EditReport report = ApplyEdits(graph, a.edits);
  ClaimExternalData(guard, graph, a.file);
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
