#include "tuner/report/plot.h"

#include <cmath>

namespace tiletune {
namespace {

constexpr double kWidth = 400;
// The margins, which hold the axes' numbers and titles.
constexpr double kLeft = 44;
constexpr double kRight = 24;
constexpr double kTop = 24;
constexpr double kBottom = 36;

// At least two, which enclose the axis.
std::vector<double> Ticks(const PlotAxis& axis) {
  std::vector<double> ticks;
  if (axis.is_logarithmic) {
    ticks = {std::pow(10, std::floor(std::log10(axis.least)))};
    while (ticks.size() < 2 || ticks.back() < axis.most) ticks.push_back(10 * ticks.back());
    return ticks;
  }
  const double rough = (axis.most > axis.least ? axis.most - axis.least : 1) / 5;
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double step = decade * (rough <= 2 * decade ? 2 : (rough <= 5 * decade ? 5 : 10));
  for (double i = std::floor(axis.least / step); ticks.size() < 2 || ticks.back() < axis.most; ++i)
    ticks.push_back(i * step);
  return ticks;
}

}  // namespace

Plot::Scale::Scale(const PlotAxis& axis, double first_pixel, double last_pixel)
    : is_logarithmic(axis.is_logarithmic), from(first_pixel), to(last_pixel), ticks(Ticks(axis)) {}

double Plot::Scale::operator()(double value) const {
  const auto warp = [&](double v) { return is_logarithmic ? std::log(v) : v; };
  const double start = warp(ticks.front());
  return std::lerp(from, to, (warp(value) - start) / (warp(ticks.back()) - start));
}

Plot::Plot(const PlotAxis& x, const PlotAxis& y, double height)
    : height_(height), x_(x, kLeft, kWidth - kRight), y_(y, height - kBottom, kTop) {
  for (const double tick : y_.ticks) {
    Line(std::array{Xy{least().x, tick}, Xy{most().x, tick}}, "grid");
    Label({least().x, tick}, "left", fmt::format("{:g}", tick));
  }
  for (const double tick : x_.ticks) Label({tick, least().y}, "below", fmt::format("{:g}", tick));
  body_ += Markup(R"(<text x="4" y="12">{}</text><text class="last" x="{}" y="{}">{}</text>)",
                  y.title, kWidth - kRight, height - 4, x.title);
}

void Plot::Line(std::span<const Xy> points, std::string_view style) {
  std::string list;
  for (const Xy& point : points) list += fmt::format("{:.1f},{:.1f} ", x_(point.x), y_(point.y));
  body_ += Markup(R"(<polyline class="{}" points="{}"/>)", style, list);
}

// One path of strokes without length, which is far lighter than a circle for each.
void Plot::Dots(std::span<const Xy> points, std::string_view style) {
  std::string path;
  for (const Xy& point : points) path += fmt::format("M{:.0f} {:.0f}h0", x_(point.x), y_(point.y));
  body_ += Markup(R"(<path class="{}" d="{}"/>)", style, path);
}

void Plot::Mark(Xy point, std::string_view style, std::string_view name) {
  body_ += Markup(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="4"><title>{}</title></circle>)",
                  style, x_(point.x), y_(point.y), name);
}

void Plot::Label(Xy point, std::string_view style, std::string_view text) {
  body_ += Markup(R"(<text class="{}" x="{:.0f}" y="{:.0f}">{}</text>)", style, x_(point.x),
                  y_(point.y), text);
}

Html Plot::Finish(std::string_view description) const {
  return Markup(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)", kWidth, height_,
                description, body_);
}

}  // namespace tiletune
