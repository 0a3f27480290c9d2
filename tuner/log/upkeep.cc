#include "tuner/log/upkeep.h"

#include <nlohmann/json.hpp>

#include "kernels/gen/plan.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"
#include "tuner/log/tables.h"

namespace tiletune {
namespace {

constexpr size_t kMostProblems = 20;

void FindProblems(const Database& log, const std::function<void(std::string)>& report) {
  log.Query("PRAGMA integrity_check(20)", {}, [&](const SqlRow& row) {
    if (row.Text("integrity_check") != "ok") report(row.Text("integrity_check"));
  });
  log.Query("PRAGMA foreign_key_check", {}, [&](const SqlRow& row) {
    report(fmt::format("row {} of {} refers to one of {} that is missing", row.Integer("rowid"),
                       row.Text("table"), row.Text("parent")));
  });
  for (const LogTable& table : LogTables()) {
    log.Query(fmt::format("SELECT * FROM {}", table.name), {}, [&](const SqlRow& found) {
      try {
        table.Check(ToRow(found));
      } catch (const UnsoundRow& flaw) {
        report(fmt::format("{} ({})", flaw.what(), found.Text(table.columns[0].name)));
      }
    });
  }
  log.Query(kUntimedComparisons, {0}, [&](const SqlRow& row) {
    report(fmt::format("a comparison lacks its winner's time ({})", row.Text("id")));
  });
}

// A twin has no time of its own, so it goes in any case.
constexpr std::string_view kDoomLosers = R"sql(
INSERT OR IGNORE INTO doomed
SELECT id FROM (
  SELECT id, twin_id, outcome,
         row_number() OVER (PARTITION BY task_id ORDER BY cost IS NULL OR twin_id NOT NULL, cost)
           AS place
  FROM trial_outcomes WHERE task_id IN (SELECT task_id FROM comparisons WHERE is_final))
WHERE (twin_id NOT NULL OR outcome NOT IN ('wrong_result', 'crash'))
  AND (place > ? OR twin_id NOT NULL OR outcome <> 'ok')
  AND id NOT IN (SELECT winner_id FROM comparisons UNION
                 SELECT trial_id FROM comparisons JOIN measurements ON comparison_id = id
                 WHERE is_final))sql";

// A duel goes with its candidate, whose measurement is the first.
constexpr std::string_view kRemoveDoomed = R"sql(
DELETE FROM comparisons WHERE winner_id IN doomed OR
  (SELECT trial_id FROM measurements WHERE comparison_id = comparisons.id ORDER BY rowid) IN doomed;
DELETE FROM measurements
  WHERE trial_id IN doomed OR comparison_id NOT IN (SELECT id FROM comparisons);
UPDATE trial_outcomes SET twin_id = NULL WHERE twin_id IN doomed;
DELETE FROM trial_outcomes WHERE id IN doomed;
DROP TABLE doomed)sql";

Pruned Remove(Database& log, std::optional<int64_t> keep) {
  Pruned pruned;
  log.ExecuteScript("CREATE TEMP TABLE doomed (id TEXT PRIMARY KEY) WITHOUT ROWID");
  pruned.trials = log.Execute(
      "INSERT INTO doomed SELECT id FROM trial_outcomes "
      "WHERE task_id IN (SELECT id FROM tasks WHERE generator < ?)",
      {kGeneratorVersion});
  if (keep) pruned.trials += log.Execute(kDoomLosers, {*keep});
  log.ExecuteScript(std::string(kRemoveDoomed));
  pruned.tasks = log.Execute("DELETE FROM tasks WHERE generator < ?", {kGeneratorVersion});
  log.Execute("DELETE FROM runs WHERE task_id NOT IN (SELECT id FROM tasks)");
  log.Execute("DELETE FROM snapshots WHERE id NOT IN (SELECT snapshot_id FROM runs)");
  log.Execute(
      "UPDATE runs SET trials_ranked = "
      "min(trials_ranked, (SELECT count(*) FROM trial_outcomes WHERE task_id = runs.task_id))");
  pruned.samples = log.Execute(
      "UPDATE measurements SET samples = '[]' WHERE samples <> '[]' AND "
      "comparison_id NOT IN (SELECT id FROM comparisons WHERE is_final)");
  return pruned;
}

}  // namespace

Soundness CheckLog(const std::string& path) {
  Soundness soundness;
  try {
    soundness.format = OpenForSalvage(path, Migrations()).Number("PRAGMA user_version");
    const Database log = OpenForReading(path, Migrations());
    FindProblems(log, [&](std::string problem) {
      if (soundness.problems.size() < kMostProblems)
        soundness.problems.push_back(std::move(problem));
    });
    soundness.trials = log.Number("SELECT count(*) FROM trial_outcomes");
  } catch (const DamagedLog&) {
    soundness.problems.emplace_back("some of its pages are missing or cannot be read");
  }
  return soundness;
}

Pruned Prune(Database& log, std::optional<int64_t> keep, bool is_rehearsal) {
  // Nothing indexes who refers to a trial, so enforcing that would take a scan for each.
  log.ExecuteScript("PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000");
  Pruned pruned;
  log.Transaction([&] {
    log.Execute("SAVEPOINT whole");
    pruned = Remove(log, keep);
    if (is_rehearsal) log.Execute("ROLLBACK TO whole");
  });
  log.ExecuteScript("PRAGMA foreign_keys = ON");
  return pruned;
}

}  // namespace tiletune
