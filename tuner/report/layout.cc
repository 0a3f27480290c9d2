#include "tuner/report/layout.h"

#include <report_assets.h>

#include <algorithm>

#include "common/text.h"

namespace tiletune {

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

Html NumberCell(double value, const std::string& text) {
  return Markup(R"(<td class="number" data-value="{:g}">{}</td>)", value, text);
}

Html Blank() { return Markup(R"(<td class="number"></td>)"); }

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

}  // namespace tiletune
