#include "tuner/log/log.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/hash.h"
#include "kernels/gen/plan.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"

namespace tiletune {
namespace {

std::string TrialId(const RunId& id, const std::string& config) { return Hash(id.task + config); }

template <typename T>
SqlValue OrNull(const std::optional<T>& value) {
  return value ? SqlValue(*value) : nullptr;
}

Conditions ToConditions(const SqlRow& row) {
  Conditions conditions{row.Text("unit")};
  if (!row.Text("clock_khz").empty()) conditions.clock_khz = row.Integer("clock_khz");
  if (!row.Text("celsius").empty()) conditions.celsius = row.Real("celsius");
  return conditions;
}

Record ToRecord(const SqlRow& row) {
  return {.workload = row.Text("workload"),
          .device = row.Text("device"),
          .threads = static_cast<int>(row.Integer("threads")),
          .isa = row.Text("isa"),
          .cache = row.Text("cache"),
          .config = row.Text("config"),
          .time = {row.Real("seconds"), row.Real("seconds_low"), row.Real("seconds_high")},
          .gflops = row.Real("gflops"),
          .measured_at = row.Text("measured_at"),
          .is_final = row.Integer("is_final") != 0,
          .pack_seconds = row.Real("pack_seconds"),
          .default_seconds = row.Real("default_seconds"),
          .program_hash = row.Text("program_hash"),
          .fingerprint = row.Text("fingerprint"),
          .generator = static_cast<int>(row.Integer("generator")),
          .task_id = row.Text("task_id"),
          .gpu = row.Text("gpu"),
          .driver = row.Text("driver"),
          .timer = row.Text("timer"),
          .conditions = ToConditions(row)};
}

// Clocks and temperatures of the moment would make every snapshot of one machine different.
std::string StableSnapshot(DeviceFacts facts) {
  facts.celsius.clear();
  std::string& info = facts.files["/proc/cpuinfo"];
  for (size_t at = 0; (at = info.find("\ncpu MHz", at)) != std::string::npos;) {
    info.erase(at, info.find('\n', at + 1) - at);
  }
  return ToSnapshot(facts);
}

}  // namespace

Log Log::ForWriting(const std::string& path) { return Log(OpenForWriting(path, Migrations())); }
Log Log::ForReading(const std::string& path) { return Log(OpenForReading(path, Migrations())); }

Log Log::InMemory() {
  Database database("", Database::Access::kReadWrite);
  for (const std::string_view script : Migrations()) database.ExecuteScript(std::string(script));
  return Log(std::move(database));
}

RunId Log::BeginRun(const Task& task, const RunSettings& settings) {
  RunId id{RandomId(), task.Id()};
  const Device& device = task.device;
  const std::string snapshot = StableSnapshot(device.facts);
  database_.Transaction([&] {
    database_.Execute("UPDATE current_generator SET version = max(version, ?)",
                      {kGeneratorVersion});
    database_.Execute("INSERT OR IGNORE INTO snapshots VALUES (?, ?)", {Hash(snapshot), snapshot});
    database_.Execute(
        "INSERT OR IGNORE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        {id.task, Spell(task.workload), device.fingerprint, device.target.threads,
         device.target.isa.name, task.cache, kGeneratorVersion, Flops(task.workload)});
    database_.Execute(
        "INSERT INTO runs (id, task_id, device, snapshot_id, version, space, strategy, seed) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        {id.run, id.task, device.name, Hash(snapshot), TILETUNE_VERSION, settings.space,
         settings.strategy, settings.seed});
    if (!device.gpu) return;
    database_.Execute("UPDATE runs SET gpu = ?, driver = ?, timer = ? WHERE id = ?",
                      {device.gpu->name, device.gpu->driver, device.gpu->timer(), id.run});
  });
  return id;
}

void Log::Append(const RunId& id, const Trial& trial, const std::optional<Comparison>& comparison) {
  const auto* failure = std::get_if<Failure>(&trial.cost);
  database_.Transaction([&] {
    database_.Execute(
        "INSERT INTO trial_outcomes "
        "(id, task_id, run_id, config, outcome, detail, cost, unit, clock_khz, celsius) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, nullif(?8, ''), ?9, ?10) "
        "ON CONFLICT (id) DO UPDATE SET run_id = ?3, outcome = ?5, detail = ?6, cost = ?7, "
        "unit = excluded.unit, clock_khz = ?9, celsius = ?10 "
        // Another tuner's pass does not clear a kernel that was once caught out.
        "WHERE outcome NOT IN ('wrong_result', 'crash')",
        {TrialId(id, trial.config), id.task, id.run, trial.config,
         failure != nullptr ? Name(failure->fault) : "ok",
         failure != nullptr ? failure->detail : "",
         failure != nullptr ? SqlValue(nullptr) : std::get<double>(trial.cost),
         trial.conditions.unit, OrNull(trial.conditions.clock_khz),
         OrNull(trial.conditions.celsius)});
    if (comparison) Insert(id, *comparison);
    const std::string trial_id = TrialId(id, trial.config);
    if (!trial.twin_of.empty()) {
      database_.Execute(
          "UPDATE trial_outcomes SET twin_id = ?, detail = ? WHERE id = ? AND outcome = 'ok'",
          {TrialId(id, trial.twin_of), "the same code as " + trial.twin_of, trial_id});
    } else if (failure != nullptr) {
      database_.Execute(
          "UPDATE trial_outcomes SET outcome = ?, detail = ?, cost = NULL WHERE task_id = ? AND "
          "twin_id = ?",
          {Name(failure->fault), failure->detail, id.task, trial_id});
    }
  });
}

void Log::AppendFinals(const RunId& id, const Comparison& finals, bool converged) {
  database_.Transaction([&] {
    Insert(id, finals);
    database_.Execute("UPDATE runs SET converged = ? WHERE id = ?", {converged ? 1 : 0, id.run});
  });
}

void Log::Insert(const RunId& id, const Comparison& comparison) {
  const std::string comparison_id = RandomId();
  const auto trial_id = [&](size_t i) { return TrialId(id, comparison.measurements.at(i).config); };
  const std::string default_id = comparison.baseline ? trial_id(*comparison.baseline) : "";
  const Conditions& conditions = comparison.measurements.front().conditions;
  database_.Execute(
      "INSERT INTO comparisons "
      "(id, task_id, run_id, is_final, winner_id, default_id, unit, clock_khz, celsius) "
      "VALUES (?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), ?, ?)",
      {comparison_id, id.task, id.run, comparison.is_final ? 1 : 0, trial_id(comparison.winner),
       default_id, conditions.unit, OrNull(conditions.clock_khz), OrNull(conditions.celsius)});
  for (const Measurement& m : comparison.measurements) {
    const Estimate time = Summarize(m.samples);
    database_.Execute("INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                      {comparison_id, TrialId(id, m.config), m.program_hash,
                       fmt::format("[{:.5g}]", fmt::join(m.samples, ",")), time.seconds, time.low,
                       time.high, m.pack_seconds});
  }
}

std::vector<Trial> Log::Trials(const Task& task) const {
  std::vector<Trial> trials;
  database_.Query(
      "SELECT *, (SELECT config FROM trial_outcomes WHERE id = own.twin_id) AS twin_of, "
      "(SELECT program_hash FROM measurements WHERE trial_id = own.id ORDER BY rowid DESC) AS hash "
      "FROM trial_outcomes own WHERE task_id = ? ORDER BY rowid",
      {task.Id()}, [&](const SqlRow& row) {
        Trial& trial =
            trials.emplace_back(Trial{row.Text("config"), row.Real("cost"), ToConditions(row),
                                      row.Text("twin_of"), row.Text("hash")});
        if (row.Text("outcome") == "ok") return;
        trial.cost = Failure{ParseFault(row.Text("outcome")).value_or(Fault::kDeviceError),
                             row.Text("detail")};
      });
  return trials;
}

void Log::AppendPeak(const RunId& id, double flops) {
  database_.Execute("UPDATE runs SET peak_flops = max(ifnull(peak_flops, 0), ?) WHERE id = ?",
                    {flops, id.run});
}

double Log::HighestPeak(const Device& device) const {
  double flops = 0;
  database_.Query(
      "SELECT max(peak_flops) AS peak FROM runs JOIN tasks ON tasks.id = task_id "
      "WHERE fingerprint = ? AND threads = ? AND isa = ?",
      {device.fingerprint, device.target.threads, device.target.isa.name},
      [&](const SqlRow& row) { flops = row.Real("peak"); });
  return flops;
}

bool Log::HasConverged(const Task& task, const RunSettings& settings) const {
  return Exists("SELECT 1 FROM runs WHERE task_id = ? AND space = ? AND strategy = ? AND converged",
                {task.Id(), settings.space, settings.strategy});
}

bool Log::IsSettled(const Task& task, const RunSettings& settings) const {
  return Exists(
      "SELECT 1 FROM (SELECT * FROM comparisons WHERE task_id = ? "
      "               ORDER BY measured_at DESC, rowid DESC LIMIT 1) "
      "JOIN runs ON runs.id = run_id WHERE is_final AND space = ?",
      {task.Id(), settings.space});
}

bool Log::Exists(std::string_view query, std::initializer_list<SqlValue> values) const {
  bool exists = false;
  database_.Query(query, values, [&](const SqlRow& /*row*/) { exists = true; });
  return exists;
}

std::optional<Record> Log::Best(const Task& task) const {
  std::optional<Record> best;
  database_.Query("SELECT * FROM winners WHERE task_id = ?", {task.Id()},
                  [&](const SqlRow& row) { best = ToRecord(row); });
  return best;
}

std::vector<Record> Log::Winners(const std::optional<Workload>& workload) const {
  std::vector<Record> records;
  const auto collect = [&](const SqlRow& row) { records.push_back(ToRecord(row)); };
  constexpr std::string_view kQuery =
      "SELECT * FROM winners {} ORDER BY workload, device, threads, isa, cache";
  if (workload) {
    database_.Query(fmt::format(kQuery, "WHERE workload = ?"), {Spell(*workload)}, collect);
  } else {
    database_.Query(fmt::format(kQuery, ""), {}, collect);
  }
  return records;
}

std::vector<LoggedDevice> Log::Devices(const std::optional<std::string>& task_id) const {
  std::vector<LoggedDevice> devices;
  database_.Query(
      "SELECT device, facts, max(runs.rowid) AS latest FROM runs "
      "JOIN snapshots ON snapshots.id = snapshot_id WHERE task_id = ifnull(?, task_id) "
      "GROUP BY device, snapshot_id ORDER BY latest DESC",
      {OrNull(task_id)}, [&](const SqlRow& row) {
        devices.push_back({row.Text("device"), ParseSnapshot(row.Text("facts"), "a log's record")});
      });
  return devices;
}

}  // namespace tiletune
