#include "tuner/log/history.h"

#include <algorithm>
#include <map>

namespace tiletune {

std::vector<PastTrial> ReadHistory(const Log& log, const std::string& task_id) {
  // When each run was last heard of.
  std::map<std::string, double> clocks;
  log.database().Query(
      "SELECT id, (julianday(started_at) - 2440587.5) * 86400 AS at FROM runs WHERE task_id = ?",
      {task_id}, [&](const SqlRow& row) { clocks[row.Text("id")] = row.Real("at"); });

  std::vector<std::pair<PastTrial, double*>> trials;
  log.database().Query(
      "SELECT (julianday(created_at) - 2440587.5) * 86400 AS at, run_id, config, outcome, cost, "
      "twin_id AS duplicate_of, unit, clock_khz, celsius, detail, '' AS hash "
      "FROM trial_outcomes WHERE task_id = ?",
      {task_id}, [&](const SqlRow& row) {
        trials.push_back({{ToTrial(row), row.Real("at")}, &clocks[row.Text("run_id")]});
      });
  std::ranges::stable_sort(trials, {}, [](const auto& entry) { return entry.first.unix_seconds; });

  std::vector<PastTrial> history;
  double searched = 0;
  for (auto& [past, clock] : trials) {
    // A trial that a later run tried again is older than its run.
    searched += std::max(0.0, past.unix_seconds - *clock);
    *clock = std::max(*clock, past.unix_seconds);
    past.search_seconds = searched;
    history.push_back(std::move(past));
  }
  return history;
}

std::vector<LoggedTask> ReadTasks(const Log& log) {
  std::vector<LoggedTask> tasks;
  log.database().Query(
      "SELECT *, (SELECT device FROM runs WHERE task_id = tasks.id "
      "           ORDER BY started_at DESC, rowid DESC) AS device, "
      "EXISTS (SELECT 1 FROM runs WHERE task_id = tasks.id AND converged) AS has_converged "
      "FROM tasks",
      {}, [&](const SqlRow& row) {
        tasks.push_back(
            {row.Text("id"), row.Text("workload"), row.Text("device"), row.Text("fingerprint"),
             static_cast<int>(row.Integer("threads")), row.Text("isa"), row.Text("cache"),
             static_cast<int>(row.Integer("generator")), row.Integer("has_converged") != 0});
      });
  return tasks;
}

}  // namespace tiletune
