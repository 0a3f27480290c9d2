#include "tuner/api/report.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {

int ReportCommand(Parser& p) {
  api::ReportOptions a;
  AddWorkloads(p, a, false);
  AddOutput(p, a.output);
  AddLog(p, a.db);
  const bool json = p.Parse();

  const auto [file, results, trials] = api::WriteReport(a, Console().context());
  json ? PrintJson({{"file", file}, {"results", results}, {"trials", trials}})
       : Note(fmt::format("wrote {}: {}, from {}", file, Count(results, "result"),
                          Count(trials, "trial")));
  return 0;
}

}  // namespace tiletune::cli
