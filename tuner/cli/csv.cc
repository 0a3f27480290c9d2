#include "tuner/cli/csv.h"

#include "common/text.h"

namespace tiletune {

std::vector<CsvRow> ParseCsv(std::string_view text, char separator) {
  std::vector<CsvRow> rows = {{.line = 1}};
  std::string cell;
  const auto end_cell = [&] {
    rows.back().cells.emplace_back(Trim(cell));
    cell.clear();
  };
  bool in_quotes = false;
  int line = 1;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\n') ++line;
    if (in_quotes && text.substr(i, 2) == R"("")") {
      cell += text[i++];
    } else if (c == '"' && (in_quotes || Trim(cell).empty())) {
      in_quotes = !in_quotes;
    } else if (c == separator && !in_quotes) {
      end_cell();
    } else if (c == '\n' && !in_quotes) {
      end_cell();
      rows.push_back({.line = line});
    } else {
      cell += c;
    }
  }
  end_cell();
  return rows;
}

}  // namespace tiletune
