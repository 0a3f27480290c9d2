#include "tuner/api/report.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {

int ReportCommand(Parser& p) {
  api::ReportOptions options;
  AddWorkloads(p, options, false);
  AddOutput(p, options.output);
  AddLog(p, options.db);
  const bool json = p.Parse();

  const auto [file, results, trials] = api::WriteReport(options, Console().context());
  json ? PrintJson({{"file", file}, {"results", results}, {"trials", trials}})
       : Note(fmt::format("wrote {}: {}, from {}", file, Count(results, "result"),
                          Count(trials, "trial")));
  return 0;
}

}  // namespace tiletune::cli
