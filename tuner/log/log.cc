#include "tuner/log/log.h"

#include <fmt/format.h>

#include "common/hash.h"
#include "kernels/ops/registry.h"
#include "kernels/program/build.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"

namespace tiletune {
namespace {

template <typename T>
SqlValue OrNull(const std::optional<T>& value) {
  return value ? SqlValue(*value) : nullptr;
}

Conditions ToConditions(const SqlRow& row) {
  Conditions conditions{row.Text("unit")};
  if (!row.IsNull("clock_khz")) conditions.clock_khz = row.Integer("clock_khz");
  if (!row.IsNull("celsius")) conditions.celsius = row.Real("celsius");
  return conditions;
}

LoggedDevice ToDevice(const SqlRow& row) { return {row.Text("device"), row.Text("snapshot_id")}; }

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
          .is_out_of_date = row.Integer("out_of_date") != 0,
          .checked_by = row.Text("checked_by"),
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

Trial ToTrial(const SqlRow& row) {
  Trial trial{row.Text("config"), row.Real("cost"), ToConditions(row), row.Text("duplicate_of"),
              row.Text("hash")};
  if (const std::string outcome = row.Text("outcome"); outcome != "ok")
    trial.cost = Failure{ParseFault(outcome).value_or(Fault::kDeviceError), row.Text("detail")};
  return trial;
}

Log Log::ForWriting(const std::string& path) { return Log(OpenForWriting(path, Migrations())); }
Log Log::ForReading(const std::string& path) { return Log(OpenForReading(path, Migrations())); }

Log Log::InMemory() { return Log(OpenInMemory(Migrations())); }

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
         device.target.isa.name, task.cache, kGeneratorVersion, task.workload->Flops()});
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
  const std::string trial_id = TrialId(id.task, trial.config);
  const auto* failure = std::get_if<Failure>(&trial.cost);
  database_.Transaction([&] {
    database_.Execute(
        "INSERT INTO trial_outcomes "
        "(id, task_id, run_id, config, outcome, detail, cost, unit, clock_khz, celsius) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, nullif(?8, ''), ?9, ?10) "
        "ON CONFLICT (id) DO UPDATE SET run_id = ?3, outcome = ?5, detail = ?6, cost = ?7, "
        "unit = excluded.unit, clock_khz = ?9, celsius = ?10, twin_id = NULL "
        // Another tuner's pass does not clear a kernel that was once caught out.
        "WHERE outcome NOT IN ('wrong_result', 'crash')",
        {trial_id, id.task, id.run, trial.config, failure != nullptr ? Name(failure->fault) : "ok",
         failure != nullptr ? failure->detail : "",
         failure != nullptr ? SqlValue(nullptr) : std::get<double>(trial.cost),
         trial.conditions.unit, OrNull(trial.conditions.clock_khz),
         OrNull(trial.conditions.celsius)});
    if (comparison) Insert(id, *comparison);
    if (!trial.duplicate_of.empty()) {
      database_.Execute(
          "UPDATE trial_outcomes SET twin_id = ?, detail = ? WHERE id = ? AND outcome = 'ok'",
          {TrialId(id.task, trial.duplicate_of), "the same code as " + trial.duplicate_of,
           trial_id});
    } else if (failure != nullptr) {
      database_.Execute(
          "UPDATE trial_outcomes SET outcome = ?, detail = ?, cost = NULL WHERE task_id = ? AND "
          "twin_id = ?",
          {Name(failure->fault), failure->detail, id.task, trial_id});
    }
  });
}

void Log::AppendFinals(const RunId& id, const Comparison& finals, int64_t trials, bool converged) {
  database_.Transaction([&] {
    database_.Execute("UPDATE comparisons SET trials_ranked = ? WHERE id = ?",
                      {trials, Insert(id, finals)});
    database_.Execute("UPDATE runs SET converged = ? WHERE id = ?", {converged ? 1 : 0, id.run});
  });
}

void Log::AppendRetiming(const RunId& id, const Comparison& comparison) {
  database_.Transaction([&] {
    database_.Execute(
        "UPDATE comparisons AS own SET (decided_at, trials_ranked) = ("
        "  SELECT measured_at, trials_ranked FROM comparisons WHERE task_id = own.task_id AND "
        "  is_final = own.is_final AND winner_id = own.winner_id AND decided_at IS NULL AND "
        "  id <> own.id ORDER BY measured_at DESC) WHERE id = ?",
        {Insert(id, comparison)});
  });
}

std::string Log::Insert(const RunId& id, const Comparison& comparison) {
  std::string comparison_id = RandomId();
  const auto trial_id = [&](size_t i) {
    return TrialId(id.task, comparison.measurements.at(i).config);
  };
  const std::string default_id = comparison.baseline ? trial_id(*comparison.baseline) : "";
  const Conditions& conditions = comparison.measurements.front().conditions;
  // It must be the latest, though earlier finals came from a machine whose clock is ahead.
  database_.Execute(
      "INSERT INTO comparisons "
      "(id, task_id, run_id, is_final, winner_id, default_id, unit, clock_khz, celsius, "
      " measured_at) "
      "SELECT ?1, ?2, ?3, ?4, ?5, nullif(?6, ''), nullif(?7, ''), ?8, ?9, "
      "max(strftime('%Y-%m-%dT%H:%M:%fZ'), "
      "    ifnull(strftime('%Y-%m-%dT%H:%M:%fZ', max(measured_at), '+0.001 seconds'), '')) "
      "FROM comparisons WHERE task_id = ?2 AND is_final = 1",
      {comparison_id, id.task, id.run, comparison.is_final ? 1 : 0, trial_id(comparison.winner),
       default_id, conditions.unit, OrNull(conditions.clock_khz), OrNull(conditions.celsius)});
  for (const Measurement& m : comparison.measurements) {
    const Estimate time = Summarize(m.samples);
    database_.Execute("INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                      {comparison_id, TrialId(id.task, m.config), m.program_hash,
                       fmt::format("[{:.5g}]", fmt::join(m.samples, ",")), time.seconds, time.low,
                       time.high, m.pack_seconds});
    RememberCompiled({{TrialId(id.task, m.config), m.program_hash}});
  }
  return comparison_id;
}

void Log::RememberCompiled(const std::map<std::string, std::string>& hashes) {
  for (const auto& [trial_id, hash] : hashes)
    database_.Execute("REPLACE INTO compiled VALUES (?, ?, ?)", {trial_id, CompilerId(), hash});
}

void Log::RememberLayers(const LayerList& list) {
  constexpr int64_t kMaxLists = 20;
  std::string contents = list.source;
  for (const auto& [name, workload, calls] : list.layers)
    contents += fmt::format("\n{} {} {}", name, workload, calls);
  const std::string id = Hash(contents);
  database_.Transaction([&] {
    database_.Execute(
        "DELETE FROM layers WHERE list_id NOT IN (SELECT list_id FROM layers WHERE list_id <> ? "
        "GROUP BY 1 ORDER BY max(rowid) DESC LIMIT ?)",
        {id, kMaxLists - 1});
    for (const auto& [name, workload, calls] : list.layers)
      database_.Execute("INSERT INTO layers VALUES (?, ?, ?, ?, ?)",
                        {id, list.source, name, workload, calls});
  });
}

std::vector<LayerList> Log::LayerLists() const {
  std::vector<LayerList> lists;
  std::string id;
  database_.Query("SELECT * FROM layers ORDER BY rowid", {}, [&](const SqlRow& row) {
    if (lists.empty() || row.Text("list_id") != id) lists.push_back({row.Text("source")});
    id = row.Text("list_id");
    lists.back().layers.push_back({row.Text("name"), row.Text("workload"), row.Real("calls")});
  });
  return lists;
}

std::vector<Trial> Log::Trials(const Task& task) const {
  return database_.Rows(
      "SELECT *, (SELECT config FROM trial_outcomes WHERE id = own.twin_id) AS duplicate_of, "
      "(SELECT program_hash FROM measurements WHERE trial_id = own.id ORDER BY rowid DESC) AS hash "
      "FROM trial_outcomes own WHERE task_id = ? ORDER BY rowid",
      {task.Id()}, ToTrial);
}

void Log::AppendLimits(const RunId& id, const Limits& limits) {
  database_.Execute(
      "UPDATE runs SET peak_flops = max(ifnull(peak_flops, 0), ?), "
      "cache_bandwidth = ifnull(nullif(?, 0), cache_bandwidth), "
      "memory_bandwidth = ifnull(nullif(?, 0), memory_bandwidth) WHERE id = ?",
      {limits.flops, limits.cache_bandwidth, limits.memory_bandwidth, id.run});
}

KnownLimits Log::LimitsOf(std::string_view fingerprint, int threads, std::string_view isa,
                          const DType& dtype) const {
  KnownLimits known;
  database_.Query(
      "SELECT max(peak_flops) AS peak, max(cache_bandwidth) AS cache, "
      "max(memory_bandwidth) AS memory, count(memory_bandwidth) AS surveys "
      "FROM tasks CROSS JOIN runs ON tasks.id = task_id "
      "WHERE fingerprint = ? AND threads = ? AND isa = ? AND peak_flops NOT NULL "
      // Integers have a peak of their own, even with no extension to tell them by.
      "AND (workload || ',' GLOB '*dtype=[iu]8,*') = ?",
      {fingerprint, threads, isa, dtype.is_integer() ? 1 : 0}, [&](const SqlRow& row) {
        known = {{row.Real("peak"), row.Real("cache"), row.Real("memory")}, row.Integer("surveys")};
      });
  return known;
}

bool Log::HasConverged(const Task& task, const RunSettings& settings) const {
  return database_.Number(
             "SELECT 1 FROM runs WHERE task_id = ? AND space = ? AND strategy = ? AND converged",
             {task.Id(), settings.space, settings.strategy}) != 0;
}

bool Log::IsSettled(const Task& task, const RunSettings& settings) const {
  return database_.Number(
             "SELECT is_final AND space = ?2 AND "
             "NOT EXISTS (SELECT 1 FROM unsettled_tasks WHERE task_id = ?1) "
             "FROM comparisons c JOIN runs ON runs.id = run_id "
             "WHERE c.task_id = ?1 AND decided_at IS NULL "
             "ORDER BY measured_at DESC, c.rowid DESC LIMIT 1",
             {task.Id(), settings.space}) != 0;
}

std::vector<std::string> Log::Champions(const Task& task, int count) const {
  return database_.Texts(
      "SELECT config FROM comparisons c JOIN trial_outcomes trial ON trial.id = winner_id "
      "WHERE c.task_id = ? AND is_final = 1 AND decided_at IS NULL AND outcome = 'ok' "
      "GROUP BY config ORDER BY max(measured_at) DESC LIMIT ?",
      {task.Id(), count});
}

std::optional<Record> Log::Best(const Task& task) const {
  std::optional<Record> best;
  database_.Query(
      "SELECT * FROM winners WHERE (workload, fingerprint, threads, isa, cache) = (?, ?, ?, ?, ?)",
      {Spell(task.workload), task.device.fingerprint, task.device.target.threads,
       task.device.target.isa.name, task.cache},
      [&](const SqlRow& row) { best = ToRecord(row); });
  return best;
}

std::vector<Record> Log::Winners(const std::optional<Workload>& workload) const {
  constexpr std::string_view kQuery =
      "SELECT * FROM winners {} ORDER BY workload, device, threads, isa, cache";
  if (!workload) return database_.Rows(fmt::format(kQuery, ""), {}, ToRecord);
  return database_.Rows(fmt::format(kQuery, "WHERE workload = ?"), {Spell(*workload)}, ToRecord);
}

std::vector<Workload> Log::WorkloadsStartingWith(const std::string& prefix) const {
  return database_.Rows(
      "SELECT DISTINCT workload FROM tasks WHERE workload BETWEEN ?1 AND ?1 || '~' ORDER BY 1",
      {prefix}, [](const SqlRow& row) { return ParseWorkloads(row.Text("workload")).front(); });
}

bool Log::HasOtherCacheMode(std::string_view cache) const {
  return database_.Number("SELECT 1 FROM tasks WHERE cache <> ? LIMIT 1", {cache}) != 0;
}

std::vector<LoggedDevice> Log::Devices(const std::optional<std::string>& task_id) const {
  constexpr std::string_view kQuery =
      "SELECT device, snapshot_id FROM runs {} GROUP BY 1, 2 "
      "ORDER BY max(started_at) DESC, max(rowid) DESC";
  if (!task_id) return database_.Rows(fmt::format(kQuery, ""), {}, ToDevice);
  return database_.Rows(fmt::format(kQuery, "WHERE task_id = ?"), {*task_id}, ToDevice);
}

DeviceFacts Log::FactsOf(const LoggedDevice& device) const {
  std::string text;
  database_.Query("SELECT facts FROM snapshots WHERE id = ?", {device.snapshot_id},
                  [&](const SqlRow& row) { text = row.Text("facts"); });
  return ParseSnapshot(text, "a log's record");
}

std::vector<std::string> Log::ImportedWorkloads() const {
  return database_.Texts("SELECT DISTINCT workload FROM leads ORDER BY 1");
}

std::vector<std::string> Log::ImportedTiles(const Workload& workload) const {
  std::set<std::string> alike;
  for (const std::string& spelling : ImportedWorkloads()) {
    const std::optional<Workload> theirs = TryParseWorkload(spelling);
    if (theirs && (*theirs)->Extents() == workload->Extents() &&
        (*theirs)->dtype() == workload->dtype())
      alike.insert(spelling);
  }
  std::vector<std::string> configs;
  if (alike.empty()) return configs;
  database_.Query("SELECT * FROM leads WHERE config <> '' ORDER BY their_seconds", {},
                  [&](const SqlRow& row) {
                    if (alike.contains(row.Text("workload"))) configs.push_back(row.Text("config"));
                  });
  return configs;
}

}  // namespace tiletune
