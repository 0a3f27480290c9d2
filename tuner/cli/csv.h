#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

struct CsvRow {
  // Where it starts, counting from 1.
  int line = 0;
  // Trimmed.
  std::vector<std::string> cells;
};

// RFC 4180 with any separator. An unclosed quote takes the rest of the text.
std::vector<CsvRow> ParseCsv(std::string_view text, char separator);

}  // namespace tiletune
