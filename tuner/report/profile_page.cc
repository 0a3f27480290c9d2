#include "tuner/report/profile_page.h"

#include <algorithm>

#include "common/text.h"
#include "tuner/report/drawing.h"
#include "tuner/report/layout.h"

namespace tiletune {
namespace {

using model::LayerProfile;
using model::Profile;

constexpr size_t kMaxGroups = 8;
// Beyond this a drawing is too heavy to open, and too long to follow.
constexpr size_t kMaxDrawn = 3000;

std::string FormatCount(double count) {
  for (const auto& [unit, prefix] : {std::pair(1e9, " G"), {1e6, " M"}, {1e3, " k"}}) {
    if (count >= unit) return FormatGflops(count / unit) + prefix;
  }
  return fmt::format("{:.0f}", count);
}

Html Totals(const Profile& profile) {
  const Estimate& time = profile.latency;
  double flops = 0;
  int products = 0;
  for (const LayerProfile& layer : profile.layers) {
    flops += layer.flops;
    products += layer.workload.empty() ? 0 : 1;
  }
  const std::string latency =
      profile.is_measured
          ? fmt::format("latency ({} to {})", FormatSeconds(time.low), FormatSeconds(time.high))
          : "latency, estimated";
  const auto tuned = std::ranges::count_if(profile.layers, &LayerProfile::is_tuned);
  return TotalsList({{FormatSeconds(time.seconds), latency},
                     {FormatGflops(1 / time.seconds),
                      profile.is_measured ? "frames a second" : "frames a second, estimated"},
                     {FormatCount(flops), "FLOPs"},
                     {std::to_string(profile.layers.size()), "layers"},
                     {fmt::format("{} of {}", tuned, products), "workloads tuned"}});
}

Html Origin(const Profile& profile) {
  if (profile.is_measured) return Markup("<p>Measured on <bdi>{}</bdi>.</p>", profile.device);
  return Markup(R"(<p><span class="bad">Nothing was run.</span> These are estimates for )"
                "<bdi>{}</bdi>, {}.</p>",
                profile.device,
                profile.is_guessed ? "whose speed is guessed, as the log has no times from it"
                                   : "from the log's times and the cost estimate");
}

Html Name(const LayerProfile& layer) {
  return Markup(R"(<td class="layer">{}<small>{}{}{}</small></td>)", Path(layer.Title()),
                layer.operators, layer.kind == "copy" ? "" : " on " + layer.backend,
                layer.module.empty() ? "" : ", " + layer.name);
}

// A convolution that is no product, as a depthwise one, is counted apart.
Section Breakdown(const Profile& profile) {
  struct Group {
    std::string name;
    int layers = 0;
    double seconds = 0;
    double least_seconds = 0;
  };
  std::map<std::string, Group> by_name;
  for (const LayerProfile& layer : profile.layers) {
    const std::string name =
        layer.workload.empty() ? layer.operators + " (not searched)" : layer.operators;
    Group& group = by_name.try_emplace(name, Group{name}).first->second;
    group.layers += 1;
    group.seconds += layer.seconds;
    group.least_seconds += layer.least_seconds;
  }
  std::vector<Group> groups;
  for (const auto& [name, group] : by_name) groups.push_back(group);
  std::ranges::stable_sort(groups, std::greater(), &Group::seconds);
  for (; groups.size() > kMaxGroups; groups.pop_back()) {
    Group& rest = groups[kMaxGroups - 1];
    rest = {"all the others", rest.layers + groups.back().layers,
            rest.seconds + groups.back().seconds};
  }

  Html rows;
  const double longest = std::ranges::max(groups, {}, &Group::seconds).seconds;
  for (const auto& [name, layers, seconds, least] : groups) {
    const double share = seconds > 0 ? 100 * least / seconds : 0;
    rows += Markup(R"(<tr><td class="wide">{}</td>{}{}{}</tr>)", name,
                   TimeCell(seconds, profile.LayerSeconds(), longest),
                   NumberCell(layers, std::to_string(layers)),
                   share > 0 ? NumberCell(share, fmt::format("{:.0f}%", share)) : Blank());
  }
  Html headings = Headings({"Operators"});
  headings += Headings({"Time", "Layers", "Of the limit"}, true);
  return {"time", "Where the time goes",
          "Layers by the operators that were fused into them. At 100% of the limit, the device's "
          "peak or its bandwidth allows no more speed.",
          Table(headings, rows)};
}

Section Advice(const Profile& profile) {
  std::vector<Advised> advised;
  for (size_t step = 0; const LayerProfile& layer : profile.layers) {
    advised.push_back({Suggest(layer),
                       Markup(R"(<a href="#step{}">{}</a>)", step++, Path(layer.Title())),
                       layer.seconds});
  }
  return AdviceSection(std::move(advised), "Layers");
}

Html Row(const Profile& profile, size_t step, double total, double longest) {
  const LayerProfile& layer = profile.layers[step];
  const std::optional<double> limit = layer.ShareOfLimit();
  Html cells = NumberCell(static_cast<double>(step), std::to_string(step));
  cells += Name(layer);
  cells += TimeCell(layer.seconds, total, longest, layer.source == "estimate");
  cells += layer.flops > 0 ? NumberCell(layer.flops, FormatCount(layer.flops)) : Blank();
  cells += layer.bytes > 0 ? NumberCell(layer.bytes, FormatBytes(layer.bytes)) : Blank();
  cells += limit ? NumberCell(*limit, fmt::format("{:.0f}% of {}", 100 * *limit, layer.BoundBy()))
                 : Blank();
  cells += layer.workload.empty()
               ? Markup("<td></td>")
               : Markup(R"(<td><details><summary class="{}">{}</summary>{}<br>{}</details></td>)",
                        layer.is_tuned ? "" : "bad", layer.is_tuned ? "yes" : "no",
                        Spelling(layer.workload), Spelling(layer.config));
  return Markup("<tr id=\"step{}\">{}</tr>\n", step, cells);
}

Section Layers(const Profile& profile) {
  Html rows;
  const double total = profile.LayerSeconds();
  const double longest = profile.LongestSeconds();
  for (size_t step = 0; step < profile.layers.size(); ++step)
    rows += Row(profile, step, total, longest);
  Html headings = Headings({"Step"}, true);
  headings += Headings({"Layer"});
  headings += Headings({"Time", "FLOPs", "Moved", "Limit"}, true);
  headings += Headings({"Tuned"});
  const Html drawing = profile.layers.size() <= kMaxDrawn
                           ? DrawGraph(profile)
                           : Markup("<p>A graph of over {} layers is not drawn.</p>", kMaxDrawn);
  return {"layers", "Layers",
          fmt::format("{} Together they take {}. Click a heading to sort.",
                      profile.is_measured
                          ? "Each time is a median, taken as the layers run in their order."
                          : "A time marked ≈ is from the cost estimate, and the rest from the log.",
                      FormatSeconds(profile.LayerSeconds())),
          Markup(R"(<div class="beside">{}<div class="scroll" tabindex="0">{}</div></div>)",
                 Table(headings, rows), drawing)};
}

Section SlowLayers(const Profile& profile, double seconds) {
  Html rows;
  for (const size_t step : profile.SlowerThan(seconds)) {
    const LayerProfile& layer = profile.layers[step];
    rows += Markup(R"(<tr><td class="number" data-value="{0}"><a href="#step{0}">{0}</a></td>)"
                   "{1}{2}<td class=\"wide\">{3}</td></tr>\n",
                   step, Name(layer), NumberCell(layer.seconds, FormatSeconds(layer.seconds)),
                   Suggest(layer));
  }
  Html headings = Headings({"Step"}, true);
  headings += Headings({"Layer"});
  headings += Headings({"Time"}, true);
  headings += Headings({"What to try"});
  const bool is_empty = rows.markup.empty();
  return {"slow", "Layers to look at",
          fmt::format("{} over {}.", is_empty ? "No layer takes" : "Those that take",
                      FormatSeconds(seconds)),
          is_empty ? Html() : Table(headings, rows)};
}

}  // namespace

std::string WriteProfilePage(const Profile& profile, std::optional<double> slower_than) {
  Html lead = Totals(profile);
  lead += Origin(profile);
  std::vector<Section> sections = {Breakdown(profile), Advice(profile), Layers(profile)};
  if (slower_than) sections.insert(sections.end() - 1, SlowLayers(profile, *slower_than));
  return WriteDocument({.title = profile.model,
                        .kind = profile.is_measured ? "profile" : "estimate",
                        .filter_example = "conv",
                        .lead = lead,
                        .sections = sections});
}

}  // namespace tiletune
