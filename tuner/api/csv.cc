#include "tuner/api/csv.h"

#include <nlohmann/json.hpp>

#include "common/text.h"

namespace tiletune::api {
namespace {

std::string FormatCell(const nlohmann::ordered_json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string text = Printable(value.get<std::string>());
  if (Trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return '"' + Join(Split(text, '"'), R"("")") + '"';
}

}  // namespace

std::vector<CsvRow> ParseCsv(std::string_view text, char separator) {
  std::vector<CsvRow> rows = {{.number = 1}};
  std::string cell;
  const auto end_cell = [&] {
    rows.back().cells.emplace_back(Trim(cell));
    cell.clear();
  };
  bool in_quotes = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_quotes && text.substr(i, 2) == R"("")") {
      cell += text[i++];
    } else if (c == '"' && (in_quotes || Trim(cell).empty())) {
      in_quotes = !in_quotes;
    } else if (c == separator && !in_quotes) {
      end_cell();
    } else if (c == '\n' && !in_quotes) {
      end_cell();
      rows.push_back({.number = rows.back().number + 1});
    } else {
      cell += c;
    }
  }
  end_cell();
  rows.back().has_open_quote = in_quotes;
  return rows;
}

std::string FormatCsv(const nlohmann::ordered_json& example, const nlohmann::ordered_json& rows) {
  std::vector<std::string> keys;
  for (const auto& field : example.items()) keys.push_back(field.key());
  std::string text = Join(keys, ",") + "\n";
  for (const auto& row : rows) {
    std::vector<std::string> cells;
    for (const std::string& key : keys) cells.push_back(FormatCell(row.at(key)));
    text += Join(cells, ",") + "\n";
  }
  return text;
}

}  // namespace tiletune::api
