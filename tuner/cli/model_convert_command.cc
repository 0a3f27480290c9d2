#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/model_files.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/model/onnx/onnx_file.h"
#include "tuner/model/rules/rules.h"

namespace tiletune {
namespace {

int Convert(const Arguments& a) {
  model::OnnxGraph graph = ReadModel(a, a.model);
  OutputGuard guard(a);
  guard.ProtectExternalData(graph.external_data);
  guard.Claim(a.file, FileKind::kModel);
  ClaimExternalData(guard, graph, a.file);
  const auto nodes_before = std::ssize(graph.nodes);
  const model::RuleCounts counts = ApplyRules(graph, a.strict_math);
  ClaimExternalData(guard, graph, a.file);  // The rules may have made it larger.
  WriteOnnx(graph, a.file);
  Json rules = Json::object();
  Table table;
  for (const auto& [rule, count] : counts) {
    rules[rule] = count;
    table.push_back({rule, std::to_string(count)});
  }
  if (a.json) {
    PrintJson({{"file", a.file},
               {"nodes_before", nodes_before},
               {"nodes", graph.nodes.size()},
               {"rules", rules}});
    return 0;
  }
  PrintTable(table.empty() ? Table{{"no rule applies"}} : table);
  fmt::print("wrote {}: {} in place of {}\n", a.file, Count(std::ssize(graph.nodes), "node"),
             nodes_before);
  return 0;
}

}  // namespace

Command ModelConvertCommand() {
  return {"model convert",
          "Save a model as the rewrites leave it, and count the rules that fired",
          "model convert model.onnx -o rewritten.onnx",
          {Takes::kModel, Takes::kRequiredOutputFile, Takes::kModelOptions, Takes::kJson},
          Convert};
}

}  // namespace tiletune
