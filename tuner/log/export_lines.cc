#include "tuner/log/export_lines.h"

#include <nlohmann/json.hpp>

#include "tuner/fleet/facts.h"
#include "tuner/log/records.h"
#include "tuner/log/tables.h"

namespace tiletune {
namespace {

constexpr size_t kPieceBytes = 1 << 16;

// Takes serials and logins out of rows.
class Pseudonyms {
 public:
  explicit Pseudonyms(const Database& log)
      : units_(log.Texts(
            "SELECT unit FROM (SELECT unit FROM trial_outcomes UNION SELECT unit FROM comparisons) "
            "WHERE unit LIKE '___://_%' ORDER BY length(unit) DESC")) {}

  Row Hide(Row row) const {
    for (const char* column : {"unit", "detail"}) {
      if (row.contains(column) && row[column].is_string()) row[column] = HideIn(row[column]);
    }
    if (row.contains("facts")) {
      DeviceFacts facts = ParseSnapshot(row.value("facts", ""), "facts");
      if (EraseSerial(facts)) row["facts"] = ToSnapshot(facts);
    }
    return row;
  }

 private:
  std::string HideIn(std::string text) const {
    for (const std::string& unit : units_) text = HideUnit(std::move(text), unit);
    return text;
  }

  std::vector<std::string> units_;
};

}  // namespace

int64_t ExportLines(const Database& log, const Sink& write) {
  std::string piece = Row{{kFormatKey, kLinesFormat}}.dump() + '\n';
  int64_t lines = 1;
  const Pseudonyms pseudonyms(log);
  const auto put = [&](std::string_view noun, const SqlRow& row) {
    piece += fmt::format(
        "{{\"{}\":{}}}\n", noun,
        pseudonyms.Hide(ToRow(row)).dump(-1, ' ', false, Row::error_handler_t::replace));
    ++lines;
    if (piece.size() <= kPieceBytes) return;
    write(piece);
    piece.clear();
  };
  // Under each row come those that `then` puts, given its id.
  using Then = std::function<void(const std::string&)>;
  const auto put_all = [&](std::string_view noun, std::string_view query,
                           std::initializer_list<SqlValue> values, const Then& then = nullptr) {
    log.Query(query, values, [&](const SqlRow& row) {
      put(noun, row);
      if (then) then(row.Text("id"));
    });
  };
  const Then put_measurements = [&](const std::string& comparison) {
    put_all("measurement", "SELECT * FROM measurements WHERE comparison_id = ? ORDER BY rowid",
            {comparison});
  };
  const Then put_work = [&](const std::string& task) {
    put_all("run", "SELECT * FROM runs WHERE task_id = ? ORDER BY started_at, rowid", {task});
    put_all("trial", "SELECT * FROM trial_outcomes WHERE task_id = ? ORDER BY created_at, rowid",
            {task});
    put_all("comparison", "SELECT * FROM comparisons WHERE task_id = ? ORDER BY measured_at, rowid",
            {task}, put_measurements);
  };
  put_all("lead", "SELECT * FROM leads ORDER BY workload, config", {});
  put_all("snapshot", "SELECT * FROM snapshots ORDER BY id", {});
  put_all("task", "SELECT * FROM tasks ORDER BY workload, id", {}, put_work);
  put_all("decision", "SELECT * FROM decisions ORDER BY model, graph, measured_at, id", {});
  write(piece);
  return lines;
}

}  // namespace tiletune
