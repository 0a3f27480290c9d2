// The parts that every page is made of. page.css and page.js go with them.
#pragma once

#include <vector>

#include "tuner/report/html.h"

namespace tiletune {

struct Section {
  std::string id;
  std::string title;
  std::string explanation;
  Html body;
};

struct Document {
  std::string title;
  // Such as "report".
  std::string kind;
  std::string filter_example;
  // What comes before the sections.
  Html lead;
  std::vector<Section> sections;
};

// It fetches nothing.
std::string WriteDocument(const Document& document);

struct Total {
  std::string figure;
  std::string meaning;
};

Html TotalsList(const std::vector<Total>& totals);

// A workload or a config. A line may break after each comma.
Html Spelling(const std::string& text);

// Cells. The value is what one sorts by.
Html NumberCell(double value, const std::string& text);
Html Blank();

Html Heading(const Html& text, bool is_number = false);
Html Headings(std::initializer_list<std::string_view> texts, bool are_numbers = false);
Html Table(const Html& headings, const Html& rows);

}  // namespace tiletune
