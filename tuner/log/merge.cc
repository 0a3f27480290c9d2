#include "tuner/log/merge.h"

#include <fmt/format.h>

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
  if (result.changed["trial"] == 0) return;
  log.Execute(
      "UPDATE trial_outcomes AS twin SET outcome = caught.outcome, detail = caught.detail, "
      "cost = NULL FROM trial_outcomes caught WHERE caught.id = twin.twin_id AND "
      "twin.outcome = 'ok' AND caught.outcome IN ('wrong_result', 'crash')");
  result.unsettled_tasks = log.Number(
      "SELECT count(*) FROM winners w WHERE "
      "(SELECT max(trials_ranked) FROM runs WHERE task_id = w.task_id) < "
      "(SELECT count(*) FROM trial_outcomes WHERE task_id = w.task_id)");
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
  log.Transaction([&] {
    if (!is_salvage) log.ExecuteScript("PRAGMA defer_foreign_keys = ON");
    const int64_t last = log.Number("SELECT max(rowid) FROM comparisons");
    feed(add, result);
    const auto remove_untimed = [&](std::string_view table, std::string_view column) {
      return log.Execute(
          fmt::format("DELETE FROM {} WHERE {} IN ({})", table, column, kUntimedComparisons),
          {last});
    };
    const int64_t untimed =
        remove_untimed("measurements", "comparison_id") + remove_untimed("comparisons", "id");
    if (untimed > 0 && !is_salvage) {
      throw InputError(
          "a comparison lacks its winner's time, so '{}' is left as it was; give "
          "whole files",
          log.path());
    }
    result.unusable_rows += untimed;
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
    for (const std::string& path : paths) {
      const Database source = OpenForSalvage(path, Migrations());
      for (const LogTable& table : LogTables()) {
        if (source.Number("SELECT 1 FROM sqlite_schema WHERE name = ?", {table.name}) == 0)
          continue;
        ReadAroundDamage(source, table, result, [&](const Row& row) {
          try {
            add(table, row);
          } catch (const UnsoundRow&) {
            ++result.unusable_rows;
          } catch (const BrokenReference&) {
            ++result.unusable_rows;
          }
        });
      }
    }
  });
}

}  // namespace tiletune
