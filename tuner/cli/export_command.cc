#include "tuner/api/results.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {
namespace {

void PrintLibrary(const api::ExportResult& result) {
  const Contents& contents = result.contents;
  Table table;
  for (const ExportedFunction& function : contents.functions) {
    std::string symbol = function.symbol;
    for (const Variant& variant : function.variants) {
      for (const ExportedKernel& kernel : variant.kernels) {
        if (function.takes_m() && !function.named_sizes.contains(kernel.task.workload->Rows()))
          continue;
        table.push_back({std::exchange(symbol, ""),
                         function.variants.size() == 1
                             ? api::Describe(kernel.task)
                             : Spell(kernel.task.workload) + " on " + variant.name,
                         kernel.record ? FormatSeconds(kernel.record->time.seconds) +
                                             (kernel.record->is_out_of_date ? ", out of date" : "")
                                       : kernel.config_source + " config, not measured"});
      }
    }
  }
  PrintTable(table);
  if (contents.abi) fmt::print("for {}:\n", contents.abi->name);
  for (const std::string& file : result.files) fmt::print("  {}\n", file);
}

}  // namespace

int ExportCommand(Parser& p) {
  api::ExportOptions options;
  const bool json = p.Parse(opt::ForExport(options));

  const api::ExportResult result = api::Export(options, Console().context());
  json ? PrintJson(ToJson(result)) : PrintLibrary(result);
  return 0;
}

}  // namespace tiletune::cli
