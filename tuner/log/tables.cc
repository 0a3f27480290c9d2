#include "tuner/log/tables.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/outcome.h"
#include "common/overloaded.h"
#include "kernels/ops/registry.h"
#include "kernels/space/config.h"
#include "tuner/fleet/facts.h"
#include "tuner/log/open.h"
#include "tuner/log/records.h"
#include "tuner/log/schema.h"

namespace tiletune {
namespace {

std::string TextOf(const Row& row, const char* column) { return row.value(column, ""); }

void Expect(bool holds, std::string_view otherwise) {
  if (!holds) throw InputError("{}", otherwise);
}

// They are compared as text, so only one form will do.
void CheckTime(const Row& row, const char* column) {
  const auto fits = [](char c, char form) {
    return form == '0' ? c >= '0' && c <= '9' : c == form;
  };
  if (std::ranges::equal(TextOf(row, column), std::string_view("0000-00-00T00:00:00.000Z"), fits))
    return;
  throw InputError("its {} is not a time such as 2030-01-31T23:59:59.000Z", column);
}

void CheckSnapshot(const Row& row) { ParseSnapshot(TextOf(row, "facts"), "facts"); }

void CheckTask(const Row& row) {
  Expect(TextOf(row, "id") == TaskId(TextOf(row, "workload"), TextOf(row, "fingerprint"),
                                     row.value("threads", 0), TextOf(row, "isa"),
                                     TextOf(row, "cache"), row.value("generator", 0)),
         "its id is that of another workload or device");
  Expect(row["flops"] >= 0, "its flops are negative");
}

void CheckRun(const Row& row) { CheckTime(row, "started_at"); }

void CheckTrial(const Row& row) {
  const std::string outcome = TextOf(row, "outcome");
  Expect(TextOf(row, "id") == TrialId(TextOf(row, "task_id"), TextOf(row, "config")),
         "its id is that of another config");
  Expect(outcome == "ok" || ParseFault(outcome), "its outcome is unknown");
  Expect((outcome == "ok") == (row.value("cost", 0.0) > 0), "its cost is at odds with its outcome");
  CheckTime(row, "created_at");
}

void CheckComparison(const Row& row) {
  CheckTime(row, "measured_at");
  if (row.contains("decided_at")) CheckTime(row, "decided_at");
}

void CheckMeasurement(const Row& row) {
  Expect(row["seconds_low"] > 0 && row["seconds_low"] <= row["seconds"] &&
             row["seconds"] <= row["seconds_high"],
         "its time is not above 0 and within its interval");
}

void CheckLead(const Row& row) {
  ParseWorkloads(TextOf(row, "workload"));
  ParseConfig(TextOf(row, "config"));
}

void CheckDecision(const Row& row) {
  const Row answers = Row::parse(TextOf(row, "answers"), nullptr, /*allow_exceptions=*/false);
  Expect(answers.is_object() && std::all_of(answers.begin(), answers.end(),
                                            [](const Row& x) { return x.is_string(); }),
         "its answers are not a JSON object of texts");
  CheckTime(row, "measured_at");
}

constexpr std::string_view kKeepOurs = "DO NOTHING";

// One log may have been copied while the run was still going.
constexpr std::string_view kKeepFurtherRun = R"sql(
DO UPDATE SET (converged, peak_flops, cache_bandwidth, memory_bandwidth) =
  (excluded.converged, excluded.peak_flops, excluded.cache_bandwidth, excluded.memory_bandwidth)
WHERE (converged, ifnull(peak_flops, 0), ifnull(memory_bandwidth, 0)) <
  (excluded.converged, ifnull(excluded.peak_flops, 0), ifnull(excluded.memory_bandwidth, 0)))sql";

// A kernel that was caught out anywhere stays so, and a pass outweighs a stall or a device's fault.
// The rest only makes the order total, so that the order of the logs does not matter.
constexpr std::string_view kKeepWeightierOutcome = R"sql(
DO UPDATE SET (run_id, outcome, detail, cost, created_at, unit, clock_khz, celsius, twin_id) =
  (excluded.run_id, excluded.outcome, excluded.detail, excluded.cost, excluded.created_at,
   excluded.unit, excluded.clock_khz, excluded.celsius, excluded.twin_id)
WHERE (instr('wrong_result crash ok rejected compile_error timeout device_error', outcome),
       twin_id NOT NULL, created_at, run_id, ifnull(cost, 0)) >
  (instr('wrong_result crash ok rejected compile_error timeout device_error', excluded.outcome),
   excluded.twin_id NOT NULL, excluded.created_at, excluded.run_id, ifnull(excluded.cost, 0)))sql";

// These two put back what was pruned.
constexpr std::string_view kKeepWiderRanking = R"sql(
DO UPDATE SET trials_ranked = excluded.trials_ranked WHERE trials_ranked < excluded.trials_ranked
)sql";
constexpr std::string_view kKeepSamples = R"sql(
DO UPDATE SET samples = excluded.samples WHERE samples = '[]' AND excluded.samples <> '[]')sql";

constexpr std::string_view kKeepFasterLead = R"sql(
DO UPDATE SET their_seconds = excluded.their_seconds WHERE excluded.their_seconds < their_seconds
)sql";

std::vector<LogTable> DescribeTables() {
  std::vector<LogTable> tables = {{"leads", "lead", kKeepFasterLead, CheckLead},
                                  {"snapshots", "snapshot", kKeepOurs, CheckSnapshot},
                                  {"tasks", "task", kKeepOurs, CheckTask},
                                  {"runs", "run", kKeepFurtherRun, CheckRun},
                                  {"trial_outcomes", "trial", kKeepWeightierOutcome, CheckTrial},
                                  {"comparisons", "comparison", kKeepWiderRanking, CheckComparison},
                                  {"measurements", "measurement", kKeepSamples, CheckMeasurement},
                                  {"decisions", "decision", kKeepOurs, CheckDecision}};
  const Database blank = OpenInMemory(Migrations());
  for (LogTable& table : tables) {
    blank.Query("SELECT * FROM pragma_table_info(?)", {table.name}, [&](const SqlRow& row) {
      table.columns.push_back(
          {row.Text("name"), row.Text("type"), row.Integer("notnull") + row.Integer("pk") > 0});
    });
  }
  return tables;
}

bool HasType(const Row& value, std::string_view type) {
  if (type == "TEXT") return value.is_string();
  return type == "INTEGER" ? value.is_number_integer() : value.is_number();
}

}  // namespace

Row ToRow(const SqlRow& row) {
  Row fields = Row::object();
  for (const std::string& column : row.columns()) {
    std::visit(Overloaded{[](std::nullptr_t) {}, [&](auto value) { fields[column] = value; }},
               row.Value(column));
  }
  return fields;
}

void LogTable::Check(const Row& row) const try {
  Expect(row.is_object(), "it has no fields");
  for (const auto& field : row.items()) {
    if (std::ranges::count(columns, field.key(), &Column::name) == 0)
      throw InputError("it has the unknown field '{}'", field.key());
  }
  for (const Column& column : columns) {
    const auto value = row.find(column.name);
    if (value == row.end() ? column.is_required : !HasType(*value, column.type))
      throw InputError("its {} is missing, or not {}", column.name, column.type);
  }
  check_meaning(row);
} catch (const InputError& flaw) {
  throw UnsoundRow("a {} is unsound: {}", noun, flaw.what());
}

void FindBrokenReferences(const Database& log, const std::function<void(std::string)>& report) {
  const auto noun = [](const std::string& table) {
    const auto found = std::ranges::find(LogTables(), table, &LogTable::name);
    return found == LogTables().end() ? "row" : found->noun;
  };
  log.Query("PRAGMA foreign_key_check", {}, [&](const SqlRow& row) {
    report(fmt::format("a {} refers to a {} that is missing", noun(row.Text("table")),
                       noun(row.Text("parent"))));
  });
}

std::span<const LogTable> LogTables() {
  static const std::vector<LogTable> kTables = DescribeTables();
  return kTables;
}

}  // namespace tiletune
