#include "tuner/log/schema.h"

#include <array>

namespace tiletune {
namespace {

// Ids are hashes or random, never counters, so that rows keep them when logs are merged.
constexpr std::string_view kFormat5 = R"sql(
-- The generator of the newest tiletune that has written here.
CREATE TABLE current_generator (version INTEGER NOT NULL);
INSERT INTO current_generator VALUES (0);

-- Raw facts, so that a device can be compiled for in its absence.
CREATE TABLE snapshots (
  id    TEXT PRIMARY KEY,
  facts TEXT NOT NULL
);

-- Times are comparable only within a task.
CREATE TABLE tasks (
  id          TEXT PRIMARY KEY,
  workload    TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  threads     INTEGER NOT NULL,
  isa         TEXT NOT NULL,
  cache       TEXT NOT NULL,
  generator   INTEGER NOT NULL,
  flops       REAL NOT NULL
);
CREATE INDEX tasks_by_workload ON tasks (workload);

-- One search of one task, on one device or on several like ones.
CREATE TABLE runs (
  id          TEXT PRIMARY KEY,
  task_id     TEXT NOT NULL REFERENCES tasks,
  device      TEXT NOT NULL,
  snapshot_id TEXT NOT NULL REFERENCES snapshots,
  version     TEXT NOT NULL,
  space       TEXT NOT NULL,
  strategy    TEXT NOT NULL,
  seed        INTEGER NOT NULL,
  converged   INTEGER NOT NULL DEFAULT 0,
  started_at  TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  -- NULL for a CPU.
  gpu         TEXT,
  driver      TEXT,
  timer       TEXT,
  -- The most that probes reached during the run: operations a second, and bytes a second from the
  -- core's own cache and from memory.
  peak_flops       REAL,
  cache_bandwidth  REAL,
  memory_bandwidth REAL
);
CREATE INDEX runs_by_task ON runs (task_id);
CREATE INDEX runs_with_limits ON runs (task_id) WHERE peak_flops NOT NULL;

-- A config and its outcome. The cost is its time with the device's drift taken out.
CREATE TABLE trial_outcomes (
  id         TEXT PRIMARY KEY,
  task_id    TEXT NOT NULL REFERENCES tasks,
  run_id     TEXT NOT NULL REFERENCES runs,
  config     TEXT NOT NULL,
  outcome    TEXT NOT NULL,
  detail     TEXT NOT NULL,
  cost       REAL,
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  -- The physical device, and its state as the job ended. NULL where that is not known.
  unit       TEXT,
  clock_khz  INTEGER,
  celsius    REAL,
  -- The trial that was measured in this one's place, as the two have the same code.
  twin_id    TEXT REFERENCES trial_outcomes
);
CREATE INDEX trial_outcomes_by_task ON trial_outcomes (task_id);

-- Trials that were timed in turns: a candidate and the incumbent, or the finalists.
CREATE TABLE comparisons (
  id          TEXT PRIMARY KEY,
  task_id     TEXT NOT NULL REFERENCES tasks,
  run_id      TEXT NOT NULL REFERENCES runs,
  is_final    INTEGER NOT NULL,
  winner_id   TEXT NOT NULL REFERENCES trial_outcomes,
  default_id  TEXT REFERENCES trial_outcomes,
  measured_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  unit        TEXT,
  clock_khz   INTEGER,
  celsius     REAL,
  -- For finals: how many trials their search knew of.
  trials_ranked INTEGER,
  -- For one that only times a winner again: when that won. So it overrules no later win elsewhere.
  decided_at  TEXT
);
CREATE INDEX comparisons_by_task
  ON comparisons (task_id, is_final, ifnull(decided_at, measured_at), measured_at);

CREATE TABLE measurements (
  comparison_id TEXT NOT NULL REFERENCES comparisons,
  trial_id      TEXT NOT NULL REFERENCES trial_outcomes,
  program_hash  TEXT NOT NULL,
  samples       TEXT NOT NULL,
  seconds       REAL NOT NULL,
  seconds_low   REAL NOT NULL,
  seconds_high  REAL NOT NULL,
  pack_seconds  REAL NOT NULL,
  PRIMARY KEY (comparison_id, trial_id)
);
CREATE INDEX measurements_by_trial ON measurements (trial_id);

-- From another tuner's log: a workload to tune, and tiles to try first, if there were any.
-- That tuner's time only puts them in order.
CREATE TABLE leads (
  workload      TEXT NOT NULL,
  config        TEXT NOT NULL,
  their_seconds REAL,
  PRIMARY KEY (workload, config)
);
)sql";

// Views hold no data, so only the last script to change them makes them.
constexpr std::string_view kFormat6 = R"sql(
-- What a config was last seen to compile to, and by which build of tiletune. It can be found out
-- again, so it is neither merged nor exported.
CREATE TABLE compiled (
  trial_id     TEXT PRIMARY KEY,
  compiler     TEXT NOT NULL,
  program_hash TEXT NOT NULL
) WITHOUT ROWID;

DROP VIEW IF EXISTS trials;
DROP VIEW IF EXISTS best_configs;
DROP VIEW IF EXISTS unsettled_tasks;
DROP VIEW IF EXISTS winners;

-- The latest finals decide. A search that has not yet had any is led by its incumbent.
CREATE VIEW winners AS
SELECT task.workload, run.device, task.threads, task.isa, task.cache, trial.config,
       m.seconds, m.seconds_low, m.seconds_high, task.flops / m.seconds / 1e9 AS gflops,
       c.measured_at, c.is_final, m.pack_seconds, m.program_hash, task.fingerprint, task.generator,
       (SELECT seconds FROM measurements WHERE comparison_id = c.id AND trial_id = c.default_id)
         AS default_seconds,
       task.id AS task_id, run.gpu, run.driver, run.timer, c.unit, c.clock_khz, c.celsius,
       c.trials_ranked, compiled.compiler AS checked_by,
       ifnull(compiled.program_hash <> m.program_hash, 0) AS out_of_date
FROM tasks task
JOIN comparisons c ON c.id = (
  SELECT latest.id FROM comparisons latest
  JOIN trial_outcomes winner ON winner.id = latest.winner_id AND winner.outcome = 'ok'
  WHERE latest.task_id = task.id
  ORDER BY latest.is_final DESC, ifnull(latest.decided_at, latest.measured_at) DESC,
           latest.measured_at DESC, latest.rowid DESC LIMIT 1)
JOIN runs run ON run.id = c.run_id
JOIN trial_outcomes trial ON trial.id = c.winner_id
JOIN measurements m ON m.comparison_id = c.id AND m.trial_id = trial.id
LEFT JOIN compiled ON compiled.trial_id = trial.id
WHERE NOT EXISTS (
  SELECT 1 FROM tasks later JOIN comparisons ON comparisons.task_id = later.id
  WHERE (later.workload, later.fingerprint, later.threads, later.isa, later.cache) =
        (task.workload, task.fingerprint, task.threads, task.isa, task.cache)
    AND later.generator > task.generator);

-- Those with trials that their finals did not know of, from a merge or a search that was cut short.
CREATE VIEW unsettled_tasks AS
SELECT task_id FROM winners w WHERE ifnull(trials_ranked, 0) <
  (SELECT count(*) FROM trial_outcomes WHERE task_id = w.task_id AND outcome <> 'device_error');

CREATE VIEW best_configs AS
SELECT workload, device, threads, isa, cache, config, seconds, seconds_low, seconds_high, gflops,
       measured_at, is_final, fingerprint, gpu, driver, timer, unit, clock_khz, celsius,
       out_of_date
FROM winners;

-- A trial's time is from its latest finals, or else from its first comparison.
CREATE VIEW trials AS
SELECT task.workload, run.device, task.threads, task.isa, task.cache, trial.config,
       m.seconds, m.seconds_low, m.seconds_high, task.flops / m.seconds / 1e9 AS gflops,
       trial.created_at AS measured_at, trial.outcome, trial.detail, trial.run_id,
       task.fingerprint, task.generator, run.gpu, run.driver, run.timer,
       trial.unit, trial.clock_khz, trial.celsius,
       ifnull(compiled.program_hash <> m.program_hash, 0) AS out_of_date
FROM trial_outcomes trial
JOIN tasks task ON task.id = trial.task_id
JOIN runs run ON run.id = trial.run_id
LEFT JOIN compiled ON compiled.trial_id = ifnull(trial.twin_id, trial.id)
LEFT JOIN measurements m ON trial.outcome = 'ok' AND m.rowid = (
  SELECT own.rowid FROM measurements own JOIN comparisons c ON c.id = own.comparison_id
  WHERE own.trial_id = ifnull(trial.twin_id, trial.id)
  ORDER BY iif(c.is_final, c.measured_at, '') DESC, c.rowid LIMIT 1)
ORDER BY trial.rowid;
)sql";

constexpr std::string_view kFormat7 = R"sql(
-- What the models and CSV files that were tuned lately call their workloads, in their own order.
-- It serves only the report, and is neither merged nor exported.
CREATE TABLE layers (
  list_id  TEXT NOT NULL,
  source   TEXT NOT NULL,
  name     TEXT NOT NULL,
  workload TEXT NOT NULL,
  calls    REAL NOT NULL
);
)sql";

constexpr std::string_view kFormat8 = R"sql(
-- What was decided for a model by timing it whole on a device. The latest row stands.
CREATE TABLE decisions (
  id          TEXT PRIMARY KEY,
  -- A hash of the model's graph without its weights, and the file's name for people.
  graph       TEXT NOT NULL,
  model       TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  threads     INTEGER NOT NULL,
  isa         TEXT NOT NULL,
  -- A JSON object with an option for each site where that is not the usual one.
  answers     TEXT NOT NULL,
  seconds         REAL NOT NULL,
  untuned_seconds REAL NOT NULL,
  measured_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
CREATE INDEX decisions_by_graph ON decisions (graph);
)sql";

}  // namespace

std::span<const std::string_view> Migrations() {
  static constexpr std::array kScripts = {kFormat5, kFormat6, kFormat7, kFormat8};
  return kScripts;
}

}  // namespace tiletune
