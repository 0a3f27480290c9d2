#include "tuner/report/profile_page.h"

#include <algorithm>

#include "common/text.h"
#include "tuner/report/drawing.h"
#include "tuner/report/layout.h"

namespace tiletune {
namespace {

using model::LayerProfile;
using model::Profile;

constexpr double kUsualSlowShare = 0.05;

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
                     {fmt::format("{} of {}", tuned, products), "products tuned"}});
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
  return Markup(R"(<td class="name" title="{0}"><bdi>{0}</bdi><small>{1} on {2}</small></td>)",
                layer.name, layer.kind, layer.kind == "copy" ? "the way" : layer.backend);
}

Html Row(const Profile& profile, size_t step) {
  const LayerProfile& layer = profile.layers[step];
  const double share = 100 * layer.seconds / std::max(profile.LayerSeconds(), 1e-12);
  const std::optional<double> limit = layer.ShareOfLimit();
  Html cells = NumberCell(static_cast<double>(step), std::to_string(step));
  cells += Name(layer);
  cells += Markup(R"(<td class="number bar" data-value="{:g}" style="--share:{:.0f}%">{}{} )"
                  "<small>{:.1f}%</small></td>",
                  layer.seconds, 100 * layer.seconds / profile.LongestSeconds(),
                  layer.source == "estimate" ? "≈ " : "", FormatSeconds(layer.seconds), share);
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
  for (size_t step = 0; step < profile.layers.size(); ++step) rows += Row(profile, step);
  Html headings = Headings({"Step"}, true);
  headings += Headings({"Layer"});
  headings += Headings({"Time", "FLOPs", "Moved", "Limit"}, true);
  headings += Headings({"Tuned"});
  const Html drawing = profile.layers.size() <= kMaxDrawn
                           ? DrawGraph(profile)
                           : Markup("<p>A graph of over {} layers is not drawn.</p>", kMaxDrawn);
  return {"layers", "Layers",
          fmt::format("{} Together they take {}. The limit is the time that the device's peak or "
                      "its bandwidth would allow, whichever is longer.",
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
  return WriteDocument(
      {.title = profile.model,
       .kind = profile.is_measured ? "profile" : "estimate",
       .filter_example = "conv",
       .lead = lead,
       .sections = {
           Layers(profile),
           SlowLayers(profile, slower_than.value_or(kUsualSlowShare * profile.LayerSeconds()))}});
}

}  // namespace tiletune
