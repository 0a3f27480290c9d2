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
          row["gflops"].is_null() ? "-" : FormatGflops(row["gflops"]),
          row["config"].get<std::string>() + remark};
}

int ListBest(const api::BestOptions& options, Format format) {
  const api::BestResult result = api::Best(options, Console().context());
  const Json answer = ToJson(options, result);
  const Json& rows = answer["results"];
  Table table = {{"WORKLOAD", "DEVICE", "THREADS", "ISA", "TIME", "GFLOP/S", "CONFIG"}};
  for (const Json& row : rows) table.push_back(TableRow(row));
  if (format == Format::kJson) PrintJson(answer);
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

int ListRegressions(const api::BestOptions& options, Format format) {
  const api::BaselineResult result = api::CompareWithBaseline(options, Console().context());
  const Json answer = ToJson(result);
  const Json& rows = answer["results"];
  const Json& regressions = answer["regressions"];
  int64_t stale = 0;
  int64_t doubtful = 0;
  for (const api::Change& change : result.changes) {
    doubtful += change.slowdown() > options.AllowedSlowdown() && !change.is_regression ? 1 : 0;
    stale += change.now.measured_at == change.before.measured_at ? 1 : 0;
  }
  if (format == Format::kJson) PrintJson(answer);
  if (format == Format::kCsv) fmt::print("{}", api::FormatCsv(ToJson(api::Change()), rows));
  if (format == Format::kTable) PrintRegressions(regressions);
  if (rows.empty())
    throw JobError(
        "'{}' and '{}' have no such result in common; tune the same workloads on the same device "
        "into both",
        options.db, options.baseline);
  Note(fmt::format("{} of {} slowed by more than {:g}%", regressions.size(),
                   Count(std::ssize(rows), "result"), 100 * options.AllowedSlowdown()));
  if (doubtful > 0) Note(fmt::format("{} more did, but within the noise of the timing", doubtful));
  if (stale > 0)
    Warn(fmt::format("not timed since the baseline: {}; run tune --remeasure",
                     Count(stale, "result")));
  return regressions.empty() && result.missing.empty() ? 0 : 1;
}

}  // namespace

int BestCommand(Parser& p) {
  api::BestOptions options;
  bool csv = false;
  const bool json = p.Parse(opt::ForBest(options).Flag("--csv", csv, "Print CSV"));
  if (json && csv) throw InputError("--csv does not go with --json; keep one");

  const Format format = json ? Format::kJson : (csv ? Format::kCsv : Format::kTable);
  return (options.baseline.empty() ? ListBest : ListRegressions)(options, format);
}

}  // namespace tiletune::cli
