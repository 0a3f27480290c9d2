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

// A layer's name. A line may break after each slash or dot.
Html Path(const std::string& name);

// Cells. The value is what one sorts by.
Html NumberCell(double value, const std::string& text);
Html Blank();
// A time with its share of the total, over a bar that is full at `longest`.
Html TimeCell(double seconds, double total, double longest, bool is_estimate = false);

Html Heading(const Html& text, bool is_number = false);
Html Headings(std::initializer_list<std::string_view> texts, bool are_numbers = false);
Html Table(const Html& headings, const Html& rows);

struct Advised {
  std::string advice;
  Html subject;
  double seconds = 0;
};

// A row for each piece of advice, with its slowest subjects. Those that cover the most time come
// first.
Section AdviceSection(std::vector<Advised> advised, std::string_view subjects);

}  // namespace tiletune
