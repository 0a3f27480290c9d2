#include "tuner/report/layout.h"

#include <report_assets.h>

#include <algorithm>

#include "common/text.h"

namespace tiletune {
namespace {

constexpr int kMaxSubjects = 2;

}  // namespace

std::string WriteDocument(const Document& document) {
  Html links;
  Html body = document.lead;
  for (const Section& s : document.sections) {
    links += Markup(R"(<a href="#{}">{}</a>)", s.id, s.title);
    body += Markup("<section id=\"{}\"><h2>{}</h2><p>{}</p>\n{}</section>\n", s.id, s.title,
                   s.explanation, s.body);
  }
  return Markup(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0} · tiletune</title>
<style>{1}</style></head>
<body><header><h1><bdi>{0}</bdi> <small>tiletune {5}</small></h1></header>
<nav>{2}<input type="search" placeholder="Filter, as in {6}" aria-label="Filter" hidden></nav>
<main>{3}</main>
<script>{4}</script></body></html>
)",
                document.title, Html{kReportStyle}, links, body, Html{kReportScript}, document.kind,
                document.filter_example)
      .markup;
}

Html TotalsList(const std::vector<Total>& totals) {
  Html items;
  for (const auto& [figure, meaning] : totals)
    items += Markup("<li><b>{}</b>{}</li>", figure, meaning);
  return Markup(R"(<ul class="totals">{}</ul>)", items);
}

Html Spelling(const std::string& text) {
  std::vector<std::string> pieces = Split(text, ',');
  std::ranges::transform(pieces, pieces.begin(), Escape);
  return {"<code>" + Join(pieces, ",<wbr>") + "</code>"};
}

Html Path(const std::string& name) {
  std::string markup;
  for (const char c : Escape(name)) markup += c + std::string(c == '/' || c == '.' ? "<wbr>" : "");
  return {"<bdi>" + markup + "</bdi>"};
}

Html NumberCell(double value, const std::string& text) {
  return Markup(R"(<td class="number" data-value="{:g}">{}</td>)", value, text);
}

Html Blank() { return Markup(R"(<td class="number"></td>)"); }

Html TimeCell(double seconds, double total, double longest, bool is_estimate) {
  const auto percent = [&](double of) { return of > 0 ? 100 * seconds / of : 0; };
  return Markup(R"(<td class="number bar" data-value="{:g}" style="--share:{:.0f}%">{}{} )"
                "<small>{:.1f}%</small></td>",
                seconds, percent(longest), is_estimate ? "≈ " : "", FormatSeconds(seconds),
                percent(total));
}

Html Heading(const Html& text, bool is_number) {
  return Markup(R"(<th class="{}"><button>{}</button></th>)", is_number ? "number" : "text", text);
}

Html Headings(std::initializer_list<std::string_view> texts, bool are_numbers) {
  Html cells;
  for (const std::string_view text : texts) cells += Heading(Markup("{}", text), are_numbers);
  return cells;
}

Html Table(const Html& headings, const Html& rows) {
  return Markup(R"(<div class="scroll" tabindex="0"><table><thead><tr>{}</tr></thead>)"
                "<tbody>\n{}</tbody></table></div>",
                headings, rows);
}

Section AdviceSection(std::vector<Advised> advised, std::string_view subjects) {
  struct Group {
    Advised sum;
    int count = 0;
  };
  std::ranges::stable_sort(advised, std::greater(), &Advised::seconds);
  std::map<std::string, Group> by_advice;
  double total = 0;
  for (const auto& [advice, subject, seconds] : advised) {
    auto& [sum, count] = by_advice.try_emplace(advice, Group{{advice}}).first->second;
    if (++count <= kMaxSubjects) sum.subject += Markup("<div>{}</div>", subject);
    sum.seconds += seconds;
    total += seconds;
  }
  std::vector<Group> groups;
  for (auto& [advice, group] : by_advice) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater(), [](const Group& g) { return g.sum.seconds; });

  Html rows;
  for (const auto& [sum, count] : groups) {
    rows += Markup(R"(<tr><td class="wide">{}</td>{}{}<td class="wide">{}</td></tr>)", sum.advice,
                   TimeCell(sum.seconds, total, groups[0].sum.seconds),
                   NumberCell(count, std::to_string(count)), sum.subject);
  }
  Html headings = Headings({"Advice"});
  headings += Headings({"Time", subjects}, true);
  headings += Headings({"The slowest"});
  return {"next", "What to try next", "The advice that covers the most time comes first.",
          Table(headings, rows)};
}

}  // namespace tiletune
