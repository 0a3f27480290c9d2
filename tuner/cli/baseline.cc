#include "tuner/cli/baseline.h"

#include <algorithm>
#include <map>

#include "common/text.h"
#include "tuner/cli/csv.h"
#include "tuner/cli/lookup.h"
#include "tuner/cli/output.h"

namespace tiletune {
namespace {

constexpr double kUsualMaxRegression = 0.05;

struct Change {
  Record before;
  Record now;

  // 0.05 for 5% slower.
  double slowdown() const { return now.time.seconds / before.time.seconds - 1; }

  // By more than that, and so much that the two intervals are apart.
  bool IsRegression(double most) const {
    return slowdown() > most && now.time.low > before.time.high;
  }
};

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
Changes CompareWithBaseline(std::span<const Record> baseline, std::span<const Record> present) {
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

Json ChangeToJson(const Change& change, double most) {
  Json row = ToJson(change.now);
  row.update({{"baseline_config", change.before.config},
              {"baseline_seconds", change.before.time.seconds},
              {"baseline_seconds_low", change.before.time.low},
              {"baseline_seconds_high", change.before.time.high},
              {"slowdown", change.slowdown()},
              {"regressed", change.IsRegression(most)}});
  return row;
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

// With a note on each.
std::vector<std::string> ListMissing(const Changes& changes, std::span<const Record> present,
                                     std::span<const Workload> workloads) {
  std::vector<std::string> missing;
  for (const Record& gone : changes.gone) {
    if (std::ranges::count(missing, gone.workload) == 0) missing.push_back(gone.workload);
    Note(fmt::format("only the baseline has {} for {}", gone.workload, DescribeKey(gone)));
  }
  for (const Workload& workload : workloads) {
    const std::string name = Spell(workload);
    if (std::ranges::count(present, name, &Record::workload) > 0 ||
        std::ranges::count(missing, name) > 0)
      continue;
    missing.push_back(name);
    Note(fmt::format("neither log has {}", name));
  }
  return missing;
}

}  // namespace

int CheckForRegressions(const Arguments& a, std::span<const Workload> workloads, const Log& log) {
  const double most = a.max_regression.value_or(kUsualMaxRegression);
  const Log old = Log::ForReading(a.baseline);
  const std::vector<Record> present = RecordsOf(BestFinder(a, log), workloads);
  const Changes changes = CompareWithBaseline(
      RecordsOf(BestFinder(a, old, /*of_any_generator=*/true), workloads), present);
  Json rows = Json::array();
  Json regressions = Json::array();
  int64_t stale = 0;
  int64_t doubtful = 0;
  for (const Change& change : changes.compared) {
    rows.push_back(ChangeToJson(change, most));
    if (change.IsRegression(most)) regressions.push_back(rows.back());
    doubtful += change.slowdown() > most && !change.IsRegression(most) ? 1 : 0;
    stale += change.now.measured_at == change.before.measured_at ? 1 : 0;
  }
  const std::vector<std::string> missing = ListMissing(changes, present, workloads);
  if (a.json) {
    PrintJson({{"results", rows}, {"regressions", regressions}, {"missing", missing}});
  } else if (a.csv) {
    fmt::print("{}", FormatCsv(ChangeToJson(Change(), most), rows));
  } else {
    PrintRegressions(regressions);
  }
  if (rows.empty())
    throw JobError(
        "'{}' and '{}' have no such result in common; tune the same workloads on the same device "
        "into both",
        a.db, a.baseline);
  Note(fmt::format("{} of {} slowed by more than {:g}%", regressions.size(),
                   Count(std::ssize(rows), "result"), 100 * most));
  if (doubtful > 0) Note(fmt::format("{} more did, but within the noise of the timing", doubtful));
  if (stale > 0)
    Warn(fmt::format("not timed since the baseline: {}; run tune --remeasure",
                     Count(stale, "result")));
  return regressions.empty() && missing.empty() ? 0 : 1;
}

}  // namespace tiletune
