// A chart as inline SVG. Its colours come from the page's style, by class.
#pragma once

#include <span>

#include "tuner/report/digest.h"
#include "tuner/report/html.h"

namespace tiletune {

// It is widened to round numbers.
struct PlotAxis {
  std::string title;
  double least = 0;
  double most = 1;
  bool is_logarithmic = false;
};

class Plot {
 public:
  Plot(const PlotAxis& x, const PlotAxis& y, double height);

  void Line(std::span<const Xy> points, std::string_view style);
  void Dots(std::span<const Xy> points, std::string_view style);
  // One that names itself when it is pointed at.
  void Mark(Xy point, std::string_view style, std::string_view name);
  // The style says to which side of the point.
  void Label(Xy point, std::string_view style, std::string_view text);

  // The lower left corner and the upper right.
  Xy least() const { return {x_.ticks.front(), y_.ticks.front()}; }
  Xy most() const { return {x_.ticks.back(), y_.ticks.back()}; }

  Html Finish(std::string_view description) const;

 private:
  struct Scale {
    Scale(const PlotAxis& axis, double first_pixel, double last_pixel);
    double operator()(double value) const;

    bool is_logarithmic;
    double from;
    double to;
    std::vector<double> ticks;
  };

  double height_;
  Scale x_;
  Scale y_;
  Html body_;
};

}  // namespace tiletune
