#include "tuner/log/prune.h"

namespace tiletune {
namespace {

// A duplicate has no time of its own, so it goes in any case.
constexpr std::string_view kDoomLosers = R"sql(
INSERT OR IGNORE INTO doomed
SELECT id FROM (
  SELECT id, twin_id, outcome,
         row_number() OVER (PARTITION BY task_id ORDER BY cost IS NULL OR twin_id NOT NULL, cost)
           AS place
  FROM trial_outcomes WHERE task_id IN settled)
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
DELETE FROM compiled WHERE trial_id IN doomed;
DELETE FROM trial_outcomes WHERE id IN doomed;
DROP TABLE doomed)sql";

Pruned Remove(Database& log, std::optional<int64_t> keep) {
  Pruned pruned;
  const int64_t generator = log.Number("SELECT version FROM current_generator");
  log.ExecuteScript(
      "CREATE TEMP TABLE settled AS SELECT id FROM tasks "
      "WHERE id IN (SELECT task_id FROM winners EXCEPT SELECT * FROM unsettled_tasks)");
  log.ExecuteScript("CREATE TEMP TABLE doomed (id TEXT PRIMARY KEY) WITHOUT ROWID");
  pruned.trials = log.Execute(
      "INSERT INTO doomed SELECT id FROM trial_outcomes "
      "WHERE task_id IN (SELECT id FROM tasks WHERE generator < ?)",
      {generator});
  if (keep) pruned.trials += log.Execute(kDoomLosers, {*keep});
  log.ExecuteScript(std::string(kRemoveDoomed));
  pruned.tasks = log.Execute("DELETE FROM tasks WHERE generator < ?", {generator});
  log.Execute("DELETE FROM runs WHERE task_id NOT IN (SELECT id FROM tasks)");
  log.Execute("DELETE FROM snapshots WHERE id NOT IN (SELECT snapshot_id FROM runs)");
  log.ExecuteScript(
      "UPDATE comparisons AS c SET trials_ranked = "
      "min(trials_ranked, (SELECT count(*) FROM trial_outcomes WHERE task_id = c.task_id)) "
      "WHERE is_final = 1 AND task_id IN settled; DROP TABLE settled");
  pruned.samples = log.Execute(
      "UPDATE measurements SET samples = '[]' WHERE samples <> '[]' AND "
      "comparison_id NOT IN (SELECT id FROM comparisons WHERE is_final)");
  return pruned;
}

}  // namespace

Pruned Prune(Database& log, std::optional<int64_t> keep) {
  // Nothing indexes who refers to a trial, so enforcing that would take a scan for each.
  log.ExecuteScript("PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000");
  Pruned pruned;
  log.Transaction([&] { pruned = Remove(log, keep); });
  return pruned;
}

}  // namespace tiletune
