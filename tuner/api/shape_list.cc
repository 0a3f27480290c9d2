#include "tuner/api/shape_list.h"

#include <algorithm>
#include <map>
#include <regex>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/text_file.h"
#include "kernels/ops/registry.h"
#include "tuner/api/csv.h"

namespace tiletune::api {
namespace {

const std::vector<std::string> kSizes = {"m", "n", "k", "batch"};
const std::vector<std::string> kWords = {"layout", "dtype", "acc",   "epilogue", "math",
                                         "panel",  "block", "zeros", "scales",   "act"};
const std::vector<std::string> kOthers = {"op", "name", "count"};
// No number is so long, and a regular expression's stack grows with its text.
constexpr size_t kLongestNumber = 40;

// By name. Other columns are the user's own.
using Columns = std::map<std::string, size_t>;

bool IsAmong(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

std::optional<Columns> AsHeader(const CsvRow& row, const std::string& path) {
  Columns columns;
  std::optional<std::string> repeated;
  for (size_t i = 0; i < row.cells.size(); ++i) {
    std::string name = Normalize(row.cells[i]);
    if (name.starts_with('#')) name.erase(0, 1);
    const bool is_ours = IsAmong(kSizes, name) || IsAmong(kWords, name) || IsAmong(kOthers, name);
    if (is_ours && !columns.emplace(name, i).second) repeated = name;
  }
  if (!columns.contains("m") || !columns.contains("n") || !columns.contains("k"))
    return std::nullopt;
  if (repeated) throw InputError("'{}' has two columns named {}; remove one", path, *repeated);
  return columns;
}

// Spreadsheets write 128 as 128.0 or 128,00. But three digits after the mark could be thousands,
// and 1.23E+04 may have been rounded.
std::string PlainNumber(const std::string& cell) {
  static const std::regex kThousands(R"([1-9]\d{0,2}([.,]\d{3})+)");
  static const std::regex kZeroFraction(R"((\d+)[.,]0*)");
  static const std::regex kScientific(R"([\d.,]+[eE][-+]?\d+)");
  static const std::regex kDate(R"(\d\d?/\d\d?/(19\d|20[0-3])\d)");
  if (cell.size() > kLongestNumber) return cell;
  if (std::regex_match(cell, kDate))
    throw InputError("'{}' looks like a date; give each size a row of its own", cell);
  if (std::regex_match(cell, kThousands))
    throw InputError("'{}' could have a decimal mark or a thousands mark; write it with none",
                     cell);
  if (std::regex_match(cell, kScientific))
    throw InputError("'{}' may have been rounded; write it in full", cell);
  std::smatch parts;
  return std::regex_match(cell, parts, kZeroFraction) ? parts[1] : cell;
}

double ReadCount(const std::string& cell) {
  std::string number = PlainNumber(cell);
  std::ranges::replace(number, ',', '.');
  const double count = cell.empty() ? 1 : ParseReal(number).value_or(-1);
  if (count < 0)
    throw InputError("'{}' is not a count; write how often it runs, as a number", cell);
  return count;
}

// As a workload spells it. The parser tries it alone, or with the one type that it could suit, so
// that a complaint is of this very cell.
std::string ReadValue(const std::string& key, const std::string& cell) {
  const bool is_required = key.size() == 1;
  if (cell.empty() && is_required) throw InputError("it is empty; give a size");
  if (cell.empty()) return "";
  const std::string value = IsAmong(kSizes, key) ? PlainNumber(cell) : cell;
  if (value.find_first_of(",=") != std::string::npos)
    throw InputError("'{}' cannot be read; write it with no ',' or '='", value);
  if (key == "op" && Normalize(value) == "conv")
    throw InputError("a list holds only matmuls; give each conv on the command line");
  std::string trial = key == "op" ? value + ":" : fmt::format("packed_dense:{}={}", key, value);
  for (const std::string_view other : {"m", "n", "k"}) {
    if (other != key) trial += fmt::format(",{}=1", other);
  }
  const std::string word = Normalize(value);
  if (IsAmong({"block", "zeros", "scales", "act"}, key)) trial += ",dtype=q4";
  if (key == "acc" && word == "f16") trial += ",dtype=f16";
  if ((key == "acc" && word == "i32") || (key == "epilogue" && word.find("requant") != word.npos))
    trial += ",dtype=u8";
  ParseWorkloads(trial);
  return value;
}

// Its complaints begin after the row's number.
std::vector<NamedWorkload> ReadRow(const CsvRow& row, const Columns& columns) {
  std::map<std::string, std::string> values = {{"op", "packed_dense"}};
  NamedWorkload entry;
  for (const auto& [key, index] : columns) try {
      const std::string cell = index < row.cells.size() ? row.cells[index] : "";
      ExpectUtf8(cell);
      if (key == "name") {
        entry.name = cell;
      } else if (key == "count") {
        entry.count = ReadCount(cell);
      } else if (const std::string value = ReadValue(key, cell); !value.empty()) {
        values[key] = value;
      }
    } catch (const InputError& error) {
      throw InputError(", column {} ({}): {}", index + 1, key, error.what());
    }

  std::string spelling = values.extract("op").mapped() + ":";
  for (const auto& [key, value] : values) spelling += fmt::format("{}={},", key, value);
  std::vector<NamedWorkload> workloads;
  try {
    for (const Workload& workload : ParseWorkloads(spelling))
      workloads.push_back({entry.name, workload, entry.count});
  } catch (const InputError& error) {
    throw InputError(": {}", error.what());
  }
  return workloads;
}

std::vector<NamedWorkload> ReadRows(std::span<const CsvRow> rows, const Columns& columns,
                                    size_t header_width, const std::string& path,
                                    const Notify& note) {
  const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
  std::vector<NamedWorkload> workloads;
  for (const CsvRow& row : rows) {
    if (row.has_open_quote) {
      throw InputError("'{}', row {}, column {}: a quote is never closed; close it or remove it",
                       path, row.number, row.cells.size());
    }
    const auto filled = std::ranges::count_if(row.cells, is_filled);
    const bool is_comment = filled < 3 && row.cells[0].starts_with('#');
    if (filled == 0 || is_comment || AsHeader(row, path) == columns) continue;
    if (const std::string first = Normalize(row.cells[0]); first == "total" || first == "totals") {
      note(fmt::format("'{}', row {}: skipped as a row of totals", path, row.number));
      continue;
    }
    try {
      if (std::ranges::any_of(
              std::span(row.cells).subspan(std::min(header_width, row.cells.size())), is_filled)) {
        throw InputError(
            ", column {}: the header has no such column; quote cells that hold a "
            "separator",
            header_width + 1);
      }
      std::ranges::move(ReadRow(row, columns), std::back_inserter(workloads));
    } catch (const InputError& error) {
      throw InputError("'{}', row {}{}", path, row.number, error.what());
    }
  }
  if (workloads.empty()) throw InputError("'{}' has no rows; add one for each shape", path);
  return workloads;
}

// One of them may be a slip for one of ours.
void NoteOtherColumns(std::vector<std::string> header, const Columns& columns,
                      const std::string& path, const Notify& note) {
  for (const auto& [name, index] : columns) header[index].clear();
  for (size_t i = 0; i < header.size(); ++i) {
    if (!IsUtf8(header[i])) header[i] = fmt::format("column {}", i + 1);
  }
  std::erase(header, "");
  if (!header.empty())
    note(fmt::format("'{}': these columns are ignored: {}", path, Join(header, ", ")));
}

// What is no list may be a model under another name.
constexpr std::string_view kOrModel = ", or give a model as an .onnx file";

std::string ReadText(const std::string& path) {
  const std::string bytes = ReadFile(path);
  try {
    return DecodePartsOfText(bytes, path);
  } catch (const InputError& error) {
    throw InputError("{}{}", error.what(), kOrModel);
  }
}

}  // namespace

std::vector<NamedWorkload> ReadShapeList(const std::string& path, const Notify& note) {
  const std::string text = ReadText(path);
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<CsvRow> rows = ParseCsv(text, separator);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (const std::optional<Columns> columns = AsHeader(rows[i], path)) {
        auto workloads =
            ReadRows(std::span(rows).subspan(i + 1), *columns, rows[i].cells.size(), path, note);
        NoteOtherColumns(rows[i].cells, *columns, path, note);
        return workloads;
      }
    }
  }
  if (!IsUtf8(text))
    throw InputError("'{}' is not UTF-8 text; save the file as UTF-8{}", path, kOrModel);
  throw InputError("'{}' has no header with m, n and k; start it with the line name,m,n,k{}", path,
                   kOrModel);
}

}  // namespace tiletune::api
