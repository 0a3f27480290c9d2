// A log's best times against those of an older log. best.h declares these.

#include "common/interrupt.h"
#include "tuner/api/best.h"
#include "tuner/api/results.h"

namespace tiletune::api {
namespace {

struct Changes {
  std::vector<Change> compared;
  // The baseline's records that have no successor.
  std::vector<Record> gone;
};

using Records = std::vector<const Record*>;

auto SettingsOf(const Record& r) { return std::tuple(r.workload, r.threads, r.isa, r.cache); }

bool IsNewer(const Record& a, const Record& b) {
  return std::tie(a.generator, a.measured_at) > std::tie(b.generator, b.measured_at);
}

// The latest on that device, whichever of its name and its fingerprint it has kept.
const Record* Latest(const Records& records, const Record& like) {
  const auto has_kin = std::ranges::any_of(
      records, [&](const Record* record) { return record->fingerprint == like.fingerprint; });
  const Record* latest = nullptr;
  for (const Record* record : records) {
    const bool is_same =
        has_kin ? record->fingerprint == like.fingerprint : record->device == like.device;
    if (is_same && (latest == nullptr || IsNewer(*record, *latest))) latest = record;
  }
  return latest;
}

// An upgrade is what most often slows a kernel, so records pair up across versions of the
// generator, and by the device's name where its fingerprint has changed, as with a GPU's driver.
Changes PairUp(std::span<const Record> baseline, std::span<const Record> present) {
  std::map<decltype(SettingsOf(Record())), std::pair<Records, Records>> groups;
  for (const Record& record : baseline) groups[SettingsOf(record)].first.push_back(&record);
  for (const Record& record : present) groups[SettingsOf(record)].second.push_back(&record);

  Changes changes;
  for (const auto& [settings, group] : groups) {
    const auto& [before, now] = group;
    for (const Record* record : now) {
      if (const Record* old = Latest(before, *record)) changes.compared.push_back({*old, *record});
    }
    for (const Record* old : before) {
      if (Latest(now, *old) == nullptr && Latest(before, *old) == old) changes.gone.push_back(*old);
    }
  }
  return changes;
}

std::vector<Record> RecordsOf(BestFinder finder, std::span<const Workload> workloads) {
  std::vector<Record> records;
  const auto add = [&](const std::optional<Workload>& workload) {
    for (LoggedBest& best : finder.Find(workload)) records.push_back(std::move(best.record));
  };
  if (workloads.empty()) add(std::nullopt);
  std::ranges::for_each(workloads, add);
  return records;
}

// With a note on each.
std::vector<std::string> ListMissing(const Changes& changes, std::span<const Record> present,
                                     std::span<const Workload> workloads, const Context& context) {
  std::vector<std::string> missing;
  for (const Record& gone : changes.gone) {
    if (std::ranges::count(missing, gone.workload) == 0) missing.push_back(gone.workload);
    context.Note(fmt::format("only the baseline has {} for {}", gone.workload, DescribeKey(gone)));
  }
  for (const Workload& workload : workloads) {
    const std::string name = Spell(workload);
    if (std::ranges::count(present, name, &Record::workload) > 0 ||
        std::ranges::count(missing, name) > 0)
      continue;
    missing.push_back(name);
    context.Note(fmt::format("neither log has {}", name));
  }
  return missing;
}

}  // namespace

BaselineResult CompareWithBaseline(BestOptions options, const Context& context) {
  const InterruptScope scope(context.cancel);
  if (options.nearest) throw InputError("--nearest takes workloads, and no --baseline; keep one");
  RequireLog(options.baseline);
  const std::vector<Workload> workloads = ReadWorkloads(options, context).Distinct();
  const Log log = Log::ForReading(options.db);
  CheckSelector(options, log);
  const Log old = Log::ForReading(options.baseline);
  const std::vector<Record> present = RecordsOf(BestFinder(options, log), workloads);
  Changes changes = PairUp(RecordsOf(BestFinder(options, old), workloads), present);
  for (Change& change : changes.compared)
    change.is_regression = change.slowdown() > options.AllowedSlowdown() &&
                           change.now.time.low > change.before.time.high;
  return {changes.compared, ListMissing(changes, present, workloads, context)};
}

Json ToJson(const Change& change) {
  Json row = ToJson(change.now);
  row.update({{"baseline_config", change.before.config},
              {"baseline_seconds", change.before.time.seconds},
              {"baseline_seconds_low", change.before.time.low},
              {"baseline_seconds_high", change.before.time.high},
              {"slowdown", change.slowdown()},
              {"regressed", change.is_regression}});
  return row;
}

Json ToJson(const BaselineResult& result) {
  Json answer = {
      {"results", Json::array()}, {"regressions", Json::array()}, {"missing", result.missing}};
  for (const Change& change : result.changes) {
    answer["results"].push_back(ToJson(change));
    if (change.is_regression) answer["regressions"].push_back(ToJson(change));
  }
  return answer;
}

}  // namespace tiletune::api
