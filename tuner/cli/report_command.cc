#include "tuner/api/report.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {

int ReportCommand(Parser& p) {
  api::ReportOptions options;
  const bool json = p.Parse(opt::ForReport(options));

  const api::ReportResult result = api::WriteReport(options, Console().context());
  json ? PrintJson(ToJson(result))
       : Note(fmt::format("wrote {}: {}, from {}", result.file, Count(result.results, "result"),
                          Count(result.trials, "trial")));
  return 0;
}

}  // namespace tiletune::cli
