#include <filesystem>
#include <set>

#include "common/error.h"
#include "common/text.h"
#include "kernels/program/build.h"
#include "tuner/cli/baseline.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/csv.h"
#include "tuner/cli/log_files.h"
#include "tuner/cli/lookup.h"
#include "tuner/cli/output.h"
#include "tuner/cli/workload_list.h"
#include "tuner/search/hints.h"

namespace tiletune {
namespace {

// A row is JSON, whichever way it is printed.
Json RowFor(const Arguments& a, const Record& record) {
  Json row = ToJson(record);
  if (a.nearest) row.update({{"measured", true}, {"nearest", nullptr}});
  return row;
}

// For each device that has results of its type, the config of its likest workload.
std::vector<Json> OfferRows(const Arguments& a, const Workload& workload,
                            std::span<const LoggedBest> all) {
  std::map<std::string, std::pair<const Device*, std::vector<Record>>> by_device;
  for (const auto& [record, device] : all) {
    if (DTypeOf(record) != workload->dtype()) continue;
    auto& entry =
        by_device[fmt::format("{} {} {}", record.fingerprint, record.threads, record.isa)];
    entry.first = device.get();
    entry.second.push_back(record);
  }
  std::vector<Json> rows;
  for (const auto& [key, entry] : by_device) {
    const auto& [device, records] = entry;
    if (std::ranges::count(records, Spell(workload), &Record::workload) > 0) continue;
    const Task task{workload, *device, a.cache};
    try {
      const Offer offer = OfferNearest(task, records, SearchSpace(task.ToProblem()));
      rows.push_back(ToJson(task, std::nullopt));
      rows.back().update(
          {{"config", offer.config}, {"measured", false}, {"nearest", offer.source}});
    } catch (const InputError& beyond_limits) {
      Note(beyond_limits.what());
    }
  }
  return rows;
}

std::vector<std::string> TableRow(const Json& row) {
  const bool is_timed = !row["seconds"].is_null();
  const std::string remark = !is_timed
                                 ? fmt::format(" (not measured; from {})", row.value("nearest", ""))
                             : row["is_final"] ? ""
                                               : " (search cut short)";
  return {row["workload"],
          row["device"],
          row["threads"].dump(),
          row["isa"],
          is_timed ? FormatSeconds(row["seconds"]) : "-",
          is_timed ? FormatGflops(row["gflops"]) : "-",
          row["config"].get<std::string>() + remark};
}

void PrintRows(const Arguments& a, const Json& rows, const std::vector<std::string>& missing) {
  if (a.json) return PrintJson({{"results", rows}, {"missing", missing}});
  if (a.csv) return fmt::print("{}", FormatCsv(RowFor(a, Record()), rows));
  Table table = {{"WORKLOAD", "DEVICE", "THREADS", "ISA", "TIME", "GFLOP/S", "CONFIG"}};
  for (const Json& row : rows) table.push_back(TableRow(row));
  if (!rows.empty()) PrintTable(table);
}

// Cores that no machine in the log has are a mistake, and not a missing result.
void CheckSelector(const Arguments& a, const Log& log) {
  if (a.request.device.empty()) return;
  std::optional<InputError> complaint;
  for (const LoggedDevice& logged : log.Devices(std::nullopt)) {
    if (Lowercase(a.request.device) == Lowercase(ParseDeviceName(logged.name).label))
      throw InputError("'{}' is only a label; use --device {}", a.request.device, logged.name);
    try {
      SelectDevice(log.FactsOf(logged), {ParseDeviceName(a.request.device).selector});
      return;
    } catch (const InputError& error) {
      complaint = error;
    }
  }
  if (complaint) throw InputError(*complaint);
}

std::string ExplainEmptiness(const Arguments& a, const Log& log) {
  if (!std::filesystem::exists(a.db))
    return fmt::format("there is no log '{}'; run tune first, or name one with --db", a.db);
  std::set<std::string> kinds;
  for (const Record& record : log.Winners(std::nullopt)) kinds.insert(DescribeKey(record));
  if (!kinds.empty()) {
    return fmt::format("'{}' has no such results, only those for {}", a.db,
                       Join(std::vector(kinds.begin(), kinds.end()), " and "));
  }
  return fmt::format("'{}' has no results; run tune{} first", a.db,
                     log.ImportedWorkloads().empty() ? "" : " --imported");
}

int ListBest(const Arguments& a, std::span<const Workload> workloads, const Log& log) {
  BestFinder finder(a, log);
  Json rows = Json::array();
  const auto add = [&](const std::optional<Workload>& workload) {
    for (const LoggedBest& best : finder.Find(workload)) rows.push_back(RowFor(a, best.record));
  };
  if (workloads.empty()) add(std::nullopt);
  if (workloads.empty() && rows.empty()) Note(ExplainEmptiness(a, log));
  if (workloads.empty() && !rows.empty() && log.HasOtherCacheMode(a.cache))
    Note(fmt::format("the log also has results for --cache {}",
                     a.cache == "warm" ? "cold" : "warm"));

  const std::vector<LoggedBest> all =
      a.nearest ? finder.Find(std::nullopt) : std::vector<LoggedBest>();
  std::vector<std::string> missing;
  for (const Workload& workload : workloads) {
    const size_t before = rows.size();
    add(workload);
    if (rows.size() == before) {
      Note(fmt::format("'{}' has no result for {}: {}", a.db, Spell(workload),
                       ExplainAbsence(workload, log)));
    }
    for (Json& offer : OfferRows(a, workload, all)) rows.push_back(std::move(offer));
    if (rows.size() == before) missing.push_back(Spell(workload));
  }
  PrintRows(a, rows, missing);
  return missing.empty() && !rows.empty() ? 0 : 1;
}

int Best(const Arguments& a) {
  if (a.json && a.csv) throw InputError("--csv does not go with --json; keep one");
  if (a.nearest && (a.workloads.empty() || !a.baseline.empty()))
    throw InputError("--nearest takes workloads, and no --baseline; name those that you want");
  if (a.max_regression && a.baseline.empty())
    throw InputError("--max-regression needs an older log; add --baseline OLD.db");
  if (!a.baseline.empty()) RequireLog(a.baseline);
  const std::vector<Workload> workloads = ReadWorkloads(a);
  const Log log = Log::ForReading(a.db);
  CheckSelector(a, log);
  return a.baseline.empty() ? ListBest(a, workloads, log) : CheckForRegressions(a, workloads, log);
}

}  // namespace

Command BestCommand() {
  return {"best",
          "List the best configs in the log; needs no device",
          "best --threads 1 --json",
          {Takes::kOptionalWorkloads, Takes::kDevice, Takes::kQuestion, Takes::kLog, Takes::kJson},
          Best};
}

}  // namespace tiletune
