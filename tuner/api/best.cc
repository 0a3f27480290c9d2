#include "tuner/api/best.h"

#include <cmath>
#include <set>

#include "common/cores.h"
#include "common/error.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "tuner/api/compile_batch.h"
#include "tuner/api/results.h"

namespace tiletune::api {
namespace {

// For each device that has results of its type, the config of its likest workload.
std::vector<NearestConfig> FindNearest(const BestOptions& options, const Workload& workload,
                                       std::span<const LoggedBest> all, const Context& context) {
  std::map<std::string, std::pair<const Device*, std::vector<Record>>> by_device;
  for (const auto& [record, device] : all) {
    const std::optional<Workload> theirs = TryParseWorkload(record.workload);
    const bool is_other_kernel =
        workload->dtype() == kAnyDType && theirs && std::isinf(workload->DistanceTo(**theirs));
    if (DTypeOf(record) != workload->dtype() || is_other_kernel) continue;
    auto& entry =
        by_device[fmt::format("{} {} {}", record.fingerprint, record.threads, record.isa)];
    entry.first = device.get();
    entry.second.push_back(record);
  }
  std::vector<NearestConfig> rows;
  for (const auto& [key, entry] : by_device) {
    const auto& [device, records] = entry;
    if (std::ranges::count(records, Spell(workload), &Record::workload) > 0) continue;
    const Task task{workload, *device, options.cache};
    try {
      rows.push_back({task, OfferNearest(task, records, SearchSpace(task.ToProblem()))});

    } catch (const InputError& beyond_limits) {
      context.Note(beyond_limits.what());
    }
  }
  return rows;
}

std::string ExplainEmptiness(const BestOptions& options, const Log& log) {
  if (!std::filesystem::exists(options.db))
    return fmt::format("there is no log '{}'; run tune first, or name one with --db", options.db);
  std::set<std::string> kinds;
  for (const Record& record : log.Winners(std::nullopt)) kinds.insert(DescribeKey(record));
  if (!kinds.empty()) {
    return fmt::format("'{}' has no such results, only those for {}", options.db,
                       Join(std::vector(kinds.begin(), kinds.end()), " and "));
  }
  return fmt::format("'{}' has no results; run tune{} first", options.db,
                     log.ImportedWorkloads().empty() ? "" : " --imported");
}

// Compiles the configs that this build has not.
void CheckAge(std::vector<LoggedBest>& found, Results& results, const Context& context) {
  CompileBatch batch(context, std::ssize(AllowedCores()));
  for (auto& [record, device] : found) {
    const std::optional<Workload> workload =
        record.checked_by == CompilerId() ? std::nullopt : TryParseWorkload(record.workload);
    if (!workload || (*workload)->is_custom()) continue;
    batch.Add(Task(*workload, *device).ToProblem(), record.config,
              [&results, &own = record](const OrFailure<Program>& program) {
                results.Compare(own, program);
              });
  }
  batch.Finish();
}

}  // namespace

void CheckSelector(const DeviceOptions& options, const Log& log) {
  if (options.request.device.empty()) return;
  std::optional<InputError> complaint;
  for (const LoggedDevice& logged : log.Devices(std::nullopt)) {
    if (Lowercase(options.request.device) == Lowercase(ParseDeviceName(logged.name).label))
      throw InputError("'{}' is only a label; use --device {}", options.request.device,
                       logged.name);
    try {
      SelectDevice(log.FactsOf(logged), {ParseDeviceName(options.request.device).selector});
      return;
    } catch (const InputError& error) {
      complaint = error;
    }
  }
  if (complaint) throw InputError(*complaint);
}

BestResult Best(BestOptions options, const Context& context) {
  const InterruptScope scope(context.cancel);
  if (options.max_regression)
    throw InputError("--max-regression needs an older log; add --baseline OLD.db");
  if (options.nearest && options.workloads.empty())
    throw InputError("--nearest takes workloads; name those that you want");
  const std::vector<Workload> workloads = ReadWorkloads(options, context).Distinct();
  Results results(options.db, context);
  const Log& log = results.log();
  CheckSelector(options, log);

  BestFinder finder(options, log);
  const std::vector<LoggedBest> all =
      options.nearest || workloads.empty() ? finder.Find(std::nullopt) : std::vector<LoggedBest>();
  std::vector<LoggedBest> found = workloads.empty() ? all : std::vector<LoggedBest>();
  if (workloads.empty() && all.empty()) context.Note(ExplainEmptiness(options, log));
  if (!found.empty() && log.HasOtherCacheMode(options.cache))
    context.Note(fmt::format("the log also has results for --cache {}",
                             options.cache == "warm" ? "cold" : "warm"));
  for (const Workload& workload : workloads)
    std::ranges::move(finder.Find(workload), std::back_inserter(found));
  CheckAge(found, results, context);

  BestResult result;
  auto next = found.begin();
  for (const Workload& workload : workloads) {
    const size_t before = result.rows.size();
    for (; next != found.end() && next->record.workload == Spell(workload); ++next)
      result.rows.emplace_back(next->record);
    if (result.rows.size() == before)
      context.Note(fmt::format("'{}' has no result for {}: {}", options.db, Spell(workload),
                               ExplainAbsence(workload, log)));
    std::ranges::move(FindNearest(options, workload, all, context),
                      std::back_inserter(result.rows));
    if (result.rows.size() == before) result.missing.push_back(Spell(workload));
  }
  for (; next != found.end(); ++next) result.rows.emplace_back(next->record);
  results.Close();
  return result;
}

Json ToJson(const std::variant<Record, NearestConfig>& row, bool nearest) {
  const auto* const other = std::get_if<NearestConfig>(&row);
  Json json = other != nullptr ? ToJson(other->task, std::nullopt) : ToJson(std::get<Record>(row));
  if (other != nullptr) json["config"] = other->offer.config;
  if (nearest)
    json.update({{"measured", other == nullptr},
                 {"nearest", other != nullptr ? Json(other->offer.source) : Json()}});
  return json;
}

Json ToJson(const BestOptions& options, const BestResult& result) {
  Json rows = Json::array();
  for (const auto& row : result.rows) rows.push_back(ToJson(row, options.nearest));
  return {{"results", rows}, {"missing", result.missing}};
}

}  // namespace tiletune::api
