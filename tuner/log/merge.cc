#include "tuner/log/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/interrupt.h"
#include "common/text.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"

namespace tiletune {
namespace {

// Ids are random, so every index is written all over.
constexpr std::string_view kLargeCache = "PRAGMA cache_size = -200000";
constexpr int64_t kFarthestRowid = int64_t{1} << 36;

std::string UpsertInto(const LogTable& table) {
  return fmt::format("INSERT INTO {} VALUES ({}) ON CONFLICT {}", table.name,
                     Join(std::vector<std::string>(table.columns.size(), "?"), ", "),
                     table.on_conflict);
}

std::vector<SqlValue> ValuesOf(const LogTable& table, const Row& row) {
  std::vector<SqlValue> values;
  for (const Column& column : table.columns) {
    const auto value = row.find(column.name);
    values.push_back(value == row.end()         ? SqlValue(nullptr)
                     : value->is_string()       ? SqlValue(value->get_ref<const std::string&>())
                     : value->is_number_float() ? SqlValue(value->get<double>())
                                                : SqlValue(value->get<int64_t>()));
  }
  return values;
}

// What follows from the rows of both logs together.
void Reconcile(Database& log, MergeResult& result) {
  log.Execute(
      "UPDATE current_generator SET version = (SELECT max(generator) FROM tasks) "
      "WHERE version < (SELECT max(generator) FROM tasks)");
  log.Execute(
      "UPDATE trial_outcomes AS twin SET outcome = caught.outcome, detail = caught.detail, "
      "cost = NULL FROM trial_outcomes caught WHERE caught.id = twin.twin_id AND "
      "twin.outcome = 'ok' AND caught.outcome IN ('wrong_result', 'crash')");
  result.unsettled_tasks = log.Number("SELECT count(*) FROM unsettled_tasks");
}

// `feed` may also count what it could not use.
MergeResult Merge(Database& log, bool is_salvage,
                  const std::function<void(const AddRow&, MergeResult&)>& feed) {
  MergeResult result;
  std::map<std::string_view, std::string> upserts;
  for (const LogTable& table : LogTables()) {
    upserts[table.name] = UpsertInto(table);
    result.changed[std::string(table.noun)] = 0;
  }
  const AddRow add = [&](const LogTable& table, const Row& row) {
    ThrowIfInterrupted();
    table.Check(row);
    result.changed[std::string(table.noun)] +=
        log.Execute(upserts[table.name], ValuesOf(table, row));
  };
  log.Execute(kLargeCache);
  // Rows may come before those that they refer to. Were SQLite to defer its checks, each would then
  // take a scan.
  log.ExecuteScript(is_salvage ? "PRAGMA foreign_keys = ON" : "PRAGMA foreign_keys = OFF");
  log.Transaction([&] {
    const int64_t last = log.Number("SELECT max(rowid) FROM comparisons");
    feed(add, result);
    const auto remove_untimed = [&](std::string_view table, std::string_view column) {
      return log.Execute(
          fmt::format("DELETE FROM {} WHERE {} IN ({})", table, column, kUntimedComparisons),
          {last});
    };
    const int64_t untimed =
        remove_untimed("measurements", "comparison_id") + remove_untimed("comparisons", "id");
    const auto refuse = [&](const std::string& flaw) {
      throw InputError("{}, so nothing is added to '{}'; give whole files", flaw, log.path());
    };
    if (untimed > 0 && !is_salvage) refuse("a comparison lacks its winner's time");
    result.unusable_rows += untimed;
    if (std::ranges::all_of(result.changed, [](const auto& each) { return each.second == 0; }))
      return;
    FindBrokenReferences(log, refuse);
    Reconcile(log, result);
  });
  return result;
}

// After a page that cannot be read, it feels its way forward in ever longer steps.
void ReadAroundDamage(const Database& source, const LogTable& table, MergeResult& result,
                      const std::function<void(const Row&)>& visit) {
  const std::string query =
      fmt::format("SELECT rowid AS place, * FROM {} WHERE rowid > ? ORDER BY rowid", table.name);
  for (int64_t last = 0, skipped = 0; skipped < kFarthestRowid; skipped += 1 + skipped / 16) try {
      source.Query(query, {last + skipped}, [&](const SqlRow& found) {
        if (found.Integer("place") <= last) throw DamagedLog("the rows are out of order");
        last = found.Integer("place");
        skipped = 0;
        Row row = ToRow(found);
        row.erase("place");
        visit(row);
      });
      return;
    } catch (const DamagedLog&) {
      if (skipped == 0) ++result.gaps;
    }
}

// A run says little that its task and another run on that kind of device do not.
void StandInForRun(Database& log, const Row& row) {
  const auto is_text = [&](const char* column) {
    return row.contains(column) && row[column].is_string();
  };
  if (!is_text("run_id") || !is_text("task_id")) return;
  const std::string run = row["run_id"];
  if (log.Number("SELECT 1 FROM runs WHERE id = ?", {run}) != 0) return;
  log.Execute(
      "INSERT INTO runs "
      "(id, task_id, device, snapshot_id, version, space, strategy, seed, gpu, driver, timer) "
      "SELECT ?1, own.id, device, snapshot_id, '', '', 'salvaged', 0, gpu, driver, timer "
      "FROM tasks own JOIN tasks kin USING (fingerprint) JOIN runs ON runs.task_id = kin.id "
      "WHERE own.id = ?2 LIMIT 1",
      {run, row["task_id"].get<std::string>()});
}

void Salvage(Database& log, const std::string& path, const AddRow& add, MergeResult& result) {
  const Database source = OpenForSalvage(path, Migrations());
  for (const LogTable& table : LogTables()) {
    if (source.Number("SELECT 1 FROM sqlite_schema WHERE name = ?", {table.name}) == 0) continue;
    ReadAroundDamage(source, table, result, [&](const Row& row) {
      try {
        StandInForRun(log, row);
        add(table, row);
      } catch (const UnsoundRow&) {
        ++result.unusable_rows;
      } catch (const BrokenReference&) {
        ++result.unusable_rows;
      }
    });
  }
}

}  // namespace

MergeResult MergeRows(Database& log, const std::function<void(const AddRow&)>& feed) {
  return Merge(log, false, [&](const AddRow& add, MergeResult& /*result*/) { feed(add); });
}

MergeResult MergeLogs(Database& log, std::span<const std::string> paths) {
  return MergeRows(log, [&](const AddRow& add) {
    for (const std::string& path : paths) {
      const Database source = OpenForReading(path, Migrations());
      for (const LogTable& table : LogTables()) {
        source.Query(
            fmt::format("SELECT * FROM {} ORDER BY rowid", table.name), {}, [&](const SqlRow& row) {
              try {
                add(table, ToRow(row));
              } catch (const UnsoundRow& flaw) {
                throw DamagedLog("in '{}', {}; {}", path, flaw.what(), SalvageAdvice(path));
              }
            });
      }
    }
  });
}

MergeResult SalvageLogs(Database& log, std::span<const std::string> paths) {
  return Merge(log, true, [&](const AddRow& add, MergeResult& result) {
    for (const std::string& path : paths) try {
        Salvage(log, path, add, result);
      } catch (const DamagedLog&) {
        throw JobError("too little of '{}' is left to read; restore a copy, or an export", path);
      }
  });
}

}  // namespace tiletune
