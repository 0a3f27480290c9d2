#include "tuner/api/best.h"
#include "tuner/api/csv.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {
namespace {

enum class Format : uint8_t { kTable, kJson, kCsv };

std::vector<std::string> TableRow(const Json& row) {
  const bool is_timed = !row["seconds"].is_null();
  const std::string remark = !is_timed
                                 ? fmt::format(" (not measured; from {})", row.value("nearest", ""))
                             : row["out_of_date"] ? " (out of date)"
                             : row["is_final"]    ? ""
                                                  : " (search cut short)";
  return {row["workload"],
          row["device"],
          row["threads"].dump(),
          row["isa"],
          is_timed ? FormatSeconds(row["seconds"]) : "-",
          is_timed ? FormatGflops(row["gflops"]) : "-",
          row["config"].get<std::string>() + remark};
}

int ListBest(const api::BestOptions& options, Format format) {
  const api::BestResult result = api::Best(options, Console().context());
  Json rows = Json::array();
  Table table = {{"WORKLOAD", "DEVICE", "THREADS", "ISA", "TIME", "GFLOP/S", "CONFIG"}};
  for (const auto& row : result.rows)
    table.push_back(TableRow(rows.emplace_back(api::ToJson(row, options.nearest))));
  if (format == Format::kJson) PrintJson({{"results", rows}, {"missing", result.missing}});
  if (format == Format::kCsv)
    fmt::print("{}", api::FormatCsv(api::ToJson(Record(), options.nearest), rows));
  if (format == Format::kTable && !rows.empty()) PrintTable(table);
  return result.missing.empty() && !rows.empty() ? 0 : 1;
}

void PrintRegressions(const Json& regressions) {
  Table table = {{"WORKLOAD", "DEVICE", "THREADS", "ISA", "BEFORE", "NOW", "SLOWER BY"}};
  for (const Json& row : regressions) {
    table.push_back({row["workload"], row["device"], row["threads"].dump(), row["isa"],
                     FormatSeconds(row["baseline_seconds"]), FormatSeconds(row["seconds"]),
                     fmt::format("{:.1f}%", 100 * row["slowdown"].get<double>())});
  }
  if (!regressions.empty()) PrintTable(table);
}

int ListRegressions(const api::BaselineOptions& options, Format format) {
  const auto [changes, missing] = api::CompareWithBaseline(options, Console().context());
  Json rows = Json::array();
  Json regressions = Json::array();
  int64_t stale = 0;
  int64_t doubtful = 0;
  for (const api::Change& change : changes) {
    rows.push_back(ToJson(change));
    if (change.is_regression) regressions.push_back(rows.back());
    doubtful += change.slowdown() > options.max_regression && !change.is_regression ? 1 : 0;
    stale += change.now.measured_at == change.before.measured_at ? 1 : 0;
  }
  if (format == Format::kJson)
    PrintJson({{"results", rows}, {"regressions", regressions}, {"missing", missing}});
  if (format == Format::kCsv) fmt::print("{}", api::FormatCsv(ToJson(api::Change()), rows));
  if (format == Format::kTable) PrintRegressions(regressions);
  if (rows.empty())
    throw JobError(
        "'{}' and '{}' have no such result in common; tune the same workloads on the same device "
        "into both",
        options.db, options.baseline);
  Note(fmt::format("{} of {} slowed by more than {:g}%", regressions.size(),
                   Count(std::ssize(rows), "result"), 100 * options.max_regression));
  if (doubtful > 0) Note(fmt::format("{} more did, but within the noise of the timing", doubtful));
  if (stale > 0)
    Warn(fmt::format("not timed since the baseline: {}; run tune --remeasure",
                     Count(stale, "result")));
  return regressions.empty() && missing.empty() ? 0 : 1;
}

}  // namespace

int BestCommand(Parser& p) {
  api::BestOptions options;
  bool csv = false;
  std::string baseline;
  std::optional<double> max_regression;
  AddWorkloads(p, options, false);
  AddDevice(p, options);
  p.Flag("--csv", csv, "Print CSV");
  p.Flag("--nearest", options.nearest, "Offer the closest shape's config where there is no result");
  p.Text("--baseline", baseline, "FILE", "Exit 1, listing what is slower than in this older log");
  p.Quantity("--max-regression", max_regression, ParsePercentage, "5%",
             "The slowdown that --baseline allows (default: 5%)");
  const bool json = p.Parse();
  if (json && csv) throw InputError("--csv does not go with --json; keep one");
  if (options.nearest && !baseline.empty())
    throw InputError("--nearest takes workloads, and no --baseline; keep one");
  if (max_regression && baseline.empty())
    throw InputError("--max-regression needs an older log; add --baseline OLD.db");

  const Format format = json ? Format::kJson : (csv ? Format::kCsv : Format::kTable);
  if (baseline.empty()) return ListBest(options, format);
  api::BaselineOptions comparison{options, baseline};
  if (max_regression) comparison.max_regression = *max_regression;
  return ListRegressions(comparison, format);
}

}  // namespace tiletune::cli
