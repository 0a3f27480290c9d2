#include "tuner/cli/workload_list.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/text_file.h"
#include "tuner/cli/csv.h"
#include "tuner/cli/output.h"

namespace tiletune {
namespace {

const std::set<std::string> kKeyColumns = {"m", "n", "k", "batch", "layout", "dtype", "epilogue"};

// By name. Other columns are the user's own.
using Columns = std::map<std::string, size_t>;

std::optional<Columns> AsHeader(const CsvRow& row, const std::string& path) {
  Columns columns;
  std::optional<std::string> repeated;
  for (size_t i = 0; i < row.cells.size(); ++i) {
    std::string name = Normalize(row.cells[i]);
    if (name.starts_with('#')) name.erase(0, 1);
    const bool is_ours =
        kKeyColumns.contains(name) || name == "op" || name == "name" || name == "count";
    if (is_ours && !columns.emplace(name, i).second) repeated = name;
  }
  if (!columns.contains("m") || !columns.contains("n") || !columns.contains("k"))
    return std::nullopt;
  if (repeated) throw InputError("'{}' has two columns named {}; remove one", path, *repeated);
  return columns;
}

// Spreadsheets write 128 as 128.0 or 128,00. Three zeros could be thousands, and are left to fail.
std::string WithoutZeroFraction(std::string cell) {
  for (const std::string_view fraction : {".0", ".00", ",0", ",00"}) {
    if (cell.ends_with(fraction)) cell.resize(cell.size() - fraction.size());
  }
  return cell;
}

std::vector<NamedWorkload> ReadRow(const CsvRow& row, const Columns& columns) {
  const auto cell = [&](const std::string& name) {
    const auto column = columns.find(name);
    return column == columns.end() || column->second >= row.cells.size()
               ? ""
               : row.cells[column->second];
  };
  std::vector<std::string> pairs;
  for (const std::string& key : kKeyColumns) {
    const std::string value = key == "epilogue" ? cell(key) : WithoutZeroFraction(cell(key));
    if (value.find_first_of(",=") != std::string::npos) {
      throw InputError("{} is '{}'; write it with no separators", key, value);
    }
    if (!value.empty()) pairs.push_back(key + "=" + value);
  }
  const std::string op = cell("op").empty() ? "packed_dense" : cell("op");
  const double count =
      cell("count").empty() ? 1 : ParseReal(WithoutZeroFraction(cell("count"))).value_or(-1);
  if (count < 0)
    throw InputError("count is '{}'; write how often it runs, as a plain number", cell("count"));
  std::vector<NamedWorkload> workloads;
  for (const Workload& workload : ParseWorkloads(op + ":" + Join(pairs, ","))) {
    workloads.push_back({cell("name"), workload, count});
  }
  return workloads;
}

std::vector<NamedWorkload> ReadRows(std::span<const CsvRow> rows, const Columns& columns,
                                    size_t header_width, const std::string& path) {
  const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
  std::vector<NamedWorkload> workloads;
  for (const CsvRow& row : rows) {
    const auto filled = std::ranges::count_if(row.cells, is_filled);
    const bool is_comment = filled < 3 && row.cells[0].starts_with('#');
    if (filled == 0 || is_comment || AsHeader(row, path) == columns) continue;
    if (const std::string first = Normalize(row.cells[0]); first == "total" || first == "totals") {
      Note(fmt::format("'{}', line {}: skipped as a row of totals", path, row.line));
      continue;
    }
    try {
      if (std::ranges::any_of(
              std::span(row.cells).subspan(std::min(header_width, row.cells.size())), is_filled)) {
        throw InputError("it has more cells than the header; quote those that hold a separator");
      }
      std::ranges::move(ReadRow(row, columns), std::back_inserter(workloads));
    } catch (const InputError& error) {
      throw InputError("'{}', line {}: {}", path, row.line, error.what());
    }
  }
  if (workloads.empty()) throw InputError("'{}' has no rows; add one for each shape", path);
  return workloads;
}

std::vector<NamedWorkload> ReadCsv(const std::string& path) {
  const std::string text = DecodeText(ReadFile(path));
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<CsvRow> rows = ParseCsv(text, separator);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (const std::optional<Columns> columns = AsHeader(rows[i], path)) {
        return ReadRows(std::span(rows).subspan(i + 1), *columns, rows[i].cells.size(), path);
      }
    }
  }
  throw InputError("'{}' has no header with m, n and k; start it with the line name,m,n,k", path);
}

bool NamesAFile(const std::string& argument) {
  std::error_code ignored;
  return Lowercase(argument).ends_with(".csv") ||
         (argument.find('=') == std::string::npos && std::filesystem::exists(argument, ignored));
}

}  // namespace

std::vector<NamedWorkload> ReadNamedWorkloads(std::span<const std::string> arguments) {
  std::vector<NamedWorkload> all;
  std::map<std::pair<std::string, std::string>, size_t> places;
  const auto add = [&](const NamedWorkload& entry) {
    const auto [place, is_new] =
        places.try_emplace({entry.name, Spell(entry.workload)}, all.size());
    if (is_new) all.push_back({entry.name, entry.workload, 0});
    all[place->second].count += entry.count;
  };
  for (const std::string& argument : arguments) {
    if (NamesAFile(argument)) {
      std::ranges::for_each(ReadCsv(argument), add);
    } else {
      for (const Workload& workload : ParseWorkloads(argument)) add({"", workload});
    }
  }
  return all;
}

std::vector<Workload> Distinct(std::span<const NamedWorkload> entries) {
  std::vector<Workload> workloads;
  std::set<std::string> seen;
  for (const NamedWorkload& entry : entries) {
    if (seen.insert(Spell(entry.workload)).second) workloads.push_back(entry.workload);
  }
  return workloads;
}

std::vector<Workload> ReadWorkloads(std::span<const std::string> arguments) {
  return Distinct(ReadNamedWorkloads(arguments));
}

std::map<std::string, double> CountWorkloads(std::span<const NamedWorkload> entries) {
  std::map<std::string, double> counts;
  for (const NamedWorkload& entry : entries) counts[Spell(entry.workload)] += entry.count;
  return counts;
}

std::vector<Workload> TakeShard(std::vector<Workload> workloads, Shard shard) {
  std::set<std::pair<double, std::string>, std::greater<>> by_size;
  for (const Workload& workload : workloads) by_size.emplace(Flops(workload), Spell(workload));
  std::set<std::string> ours;
  for (int64_t rank = 0; const auto& [flops, spelling] : by_size) {
    if (rank++ % shard.count == shard.index) ours.insert(spelling);
  }
  std::erase_if(workloads,
                [&](const Workload& workload) { return !ours.contains(Spell(workload)); });
  return workloads;
}

Workload ReadOneWorkload(std::span<const std::string> arguments, std::string_view command) {
  const std::vector<Workload> workloads = ReadWorkloads(arguments);
  if (workloads.size() != 1) {
    throw InputError("{} takes one workload, not {}; name just one", command, workloads.size());
  }
  return workloads.front();
}

}  // namespace tiletune
