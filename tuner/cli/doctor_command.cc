#include "tuner/cli/commands.h"

namespace tiletune::cli {
namespace {

// What has passed shares a row with its like.
void PrintChecks(const Json& checks) {
  Table table = {{"CHECK", "DEVICE", "RESULT", ""}};
  for (const Json& row : checks) {
    const std::vector<std::string> cells = {row["check"], row["device"], row["verdict"],
                                            row["detail"]};
    if (cells[2] == "ok" && std::equal(cells.begin(), cells.end() - 1, table.back().begin())) {
      if (!table.back().back().ends_with(cells.back())) table.back().back() += ", " + cells.back();
    } else {
      table.push_back(cells);
    }
    if (row["advice"] != "") table.push_back({"", "", "", row["advice"]});
  }
  PrintTable(table);
}

void PrintTimes(const Json& rows) {
  Table table = {{"DEVICE", "WORKLOAD", "CONFIG", "TIME", "GFLOP/S", "CLOCK", ""}};
  for (const Json& row : rows) {
    const bool is_timed = !row["seconds"].is_null();
    table.push_back({row["device"], row["workload"],
                     row["given"] == "" ? "default" : row["given"].get<std::string>(),
                     is_timed ? FormatSeconds(row["seconds"]) : "-",
                     is_timed ? FormatGflops(row["gflops"]) : "-",
                     row["clock_khz"].is_null() ? "-" : FormatClock(row["clock_khz"]),
                     row["detail"]});
  }
  fmt::print("\n");
  PrintTable(table);
}

}  // namespace

int DoctorCommand(Parser& p) {
  api::DoctorOptions options;
  const bool json = p.Parse(opt::ForDoctor(options));

  const Json report = api::Doctor(options, Console().context());
  json ? PrintJson(report) : PrintChecks(report["checks"]);
  if (!json && !report["benchmark"].empty()) PrintTimes(report["benchmark"]);
  Note(fmt::format("wrote {}, which names no serial, address or key", options.output));
  const auto has_failed = [](const Json& row) { return row["verdict"] == "failed"; };
  const auto is_untimed = [](const Json& row) { return row["seconds"].is_null(); };
  return std::ranges::any_of(report["checks"], has_failed) ||
                 std::ranges::any_of(report["benchmark"], is_untimed)
             ? 1
             : 0;
}

}  // namespace tiletune::cli
