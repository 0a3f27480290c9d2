#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune::api {

struct CsvRow {
  // As a spreadsheet counts them, from 1.
  int number = 0;
  // Trimmed.
  std::vector<std::string> cells;
  // Its last cell has taken the rest of the text.
  bool has_open_quote = false;
};

// RFC 4180 with any separator.
std::vector<CsvRow> ParseCsv(std::string_view text, char separator);

// A header of the keys of `example`, and a line for each row. Text that a spreadsheet would take
// for a formula gets an apostrophe before it.
std::string FormatCsv(const nlohmann::ordered_json& example, const nlohmann::ordered_json& rows);

}  // namespace tiletune::api
