#include "tuner/cli/output.h"

#include "common/text.h"
#include "tuner/cli/terminal.h"

namespace tiletune::cli {

void PrintJson(const Json& object) { fmt::print("{}", api::FormatJson(object)); }

void PrintTable(const Table& table, std::string_view indent) {
  std::vector<size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] > 0 || !row[i].empty()) line += fmt::format("{:{}}  ", row[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    if (!row.empty()) fmt::print("{}{}\n", indent, Printable(line));
  }
  std::fflush(stdout);
}

Table DescribeTime(const Record& r) {
  Table table = {{"config", r.config},
                 {"time", fmt::format("{} ({} to {})", FormatSeconds(r.time.seconds),
                                      FormatSeconds(r.time.low), FormatSeconds(r.time.high))}};
  if (r.gflops > 0) table.push_back({"speed", FormatGflops(r.gflops) + " GFLOP/s"});
  if (r.pack_seconds > 0) table.push_back({"packing", FormatSeconds(r.pack_seconds) + ", once"});
  std::vector<std::string> state;
  if (r.conditions.clock_khz) state.push_back(FormatClock(*r.conditions.clock_khz));
  if (r.conditions.celsius) state.push_back(FormatCelsius(*r.conditions.celsius));
  if (!state.empty()) table.push_back({"taken at", Join(state, ", ")});
  return table;
}

std::string FormatClock(int64_t khz) {
  return fmt::format("{:.2f} GHz", static_cast<double>(khz) / 1e6);
}

std::string FormatCelsius(double celsius) { return fmt::format("{:.0f} C", celsius); }

std::string FormatSize(int64_t bytes) { return FormatBytes(static_cast<double>(bytes)); }

void Note(const std::string& text) {
  const Printing printing;
  std::fputs((Printable(text) + "\n").c_str(), stderr);
}

void Warn(const std::string& text) { Note("warning: " + text); }

int Fail(const Failure& failure) {
  Note(fmt::format("tiletune: {}: {}", Name(failure.fault), failure.detail));
  return 1;
}

}  // namespace tiletune::cli
