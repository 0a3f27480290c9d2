#include "tuner/model/operators/windows.h"

#include <algorithm>

#include "common/arithmetic.h"

namespace tiletune::model {
namespace {

Window Largest(const OpenWindow& window) {
  const std::vector<Size> list = window.List();
  return window.With<int64_t>(Sizes(list.begin(), list.end()).high());
}

}  // namespace

Shape SizesOf(Op& op, const char* attribute, size_t count, int64_t least) {
  const Shape sizes = op.Ints(attribute).value_or(Shape(count, least));
  const auto fits = [&](int64_t size) { return size >= least && size <= kMaxWindowSize; };
  Expect(sizes.size() == count && std::ranges::all_of(sizes, fits),
         "its {} {} are not {} sizes of at least {}", attribute, FormatDims(sizes), count, least);
  return sizes;
}

WindowAxes ReadAxes(Op& op, const Sizes& image, const Sizes& taps) {
  const size_t rank = taps.size();
  CheckTensorShape(taps);
  Expect(rank > 0 && image.size() == rank + 2 && ElementCount(taps) != 0,
         "a window of {} does not suit an image of {}", FormatDims(taps), FormatDims(image));
  const Shape strides = SizesOf(op, "strides", rank, 1);
  const Shape dilations = SizesOf(op, "dilations", rank, 1);
  const Shape pads = SizesOf(op, "pads", 2 * rank, 0);
  const std::string mode = op.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  WindowAxes axes;
  for (size_t i = 0; i < rank; ++i) {
    OpenWindowAxis& s =
        axes.emplace_back(OpenWindowAxis{image[i + 2], taps[i].fixed(), strides[i], dilations[i]});
    if (mode == "NOTSET") std::tie(s.before, s.after) = std::pair(pads[i], pads[i + rank]);
    if (!mode.starts_with("SAME")) continue;
    const Size total = Max((CeilDiv(s.extent, s.stride) - 1) * s.stride - s.Slack(), 0);
    s.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    s.after = total - s.before;
  }
  return axes;
}

Sizes Each(const WindowAxes& axes, const std::function<Size(const OpenWindowAxis&)>& size) {
  Sizes sizes;
  for (const OpenWindowAxis& axis : axes) sizes.push_back(size(axis));
  return sizes;
}

Sizes TapsOf(Op& op, const Sizes& weight) {
  Expect(weight.size() > 2, "its weight has only {} axes", weight.size());
  Expect(op.Extents("kernel_shape", SIZE_MAX).value_or(Part(weight, 2)) == Part(weight, 2),
         "its kernel_shape is not its weight's");
  return Part(weight, 2);
}

Sizes StopsOf(Op& op, const WindowAxes& axes) {
  const Sizes stops = Each(axes, &OpenWindowAxis::Stops);
  for (const OpenWindowAxis& s : axes)
    op.ExpectAtMost(s.Reach(), s.before + s.extent + s.after,
                    "its window is larger than the padded image");
  return stops;
}

OpenWindow WindowOver(WindowAxes axes, const Size& images, int64_t channels) {
  if (axes.size() == 1) axes.insert(axes.begin(), OpenWindowAxis());
  return {images, axes.at(0), axes.at(1), channels};
}

Window AtUpperBounds(const OpenWindow& window) {
  const Window largest = Largest(window);
  CheckWindow(largest);
  return largest;
}

std::string SiteOf(const OpenWindow& window, const Size& n) {
  return Spell(Largest(window), n.high());
}

bool IsWorthAKernel(const OpenWindow& window, int64_t n) {
  constexpr int64_t kFewestChannels = 8;
  constexpr double kLeastWork = 1 << 16;
  return n >= kFewestChannels &&
         Roughly(window.Stops() * window.down.taps * window.across.taps * n) >= kLeastWork;
}

Term Under(const WindowAxes& axes, const Terms& stop, const Terms& tap, const Formula& pixel,
           const Term& padding) {
  Terms at;
  for (size_t i = 0; i < axes.size(); ++i) at.push_back(axes[i].At(stop[i], tap[i]));
  Term value = pixel(at);
  for (size_t i = axes.size(); i-- > 0;) value = Guarded(at[i], axes[i].extent, value, padding);
  return value;
}

// With no dilation, only every stride-th tap can lie on a pixel, so the rest are never tried.
Term SumOnto(const WindowAxes& axes, const Sizes& stops, const Terms& pixel,
             const std::function<Term(const Terms&, const Terms&)>& value) {
  const Sizes tries = Each(axes, [](const OpenWindowAxis& s) {
    return s.dilation == 1 ? CeilDiv(s.taps, s.stride) : s.taps;
  });
  return Reduce(Function::kAdd, tries, [&](const Terms& step) {
    Terms tap = step;
    Terms start;
    Terms stop;
    for (size_t i = 0; const OpenWindowAxis& s : axes) {
      if (s.dilation == 1) tap[i] = step[i] * s.stride + Remainder(pixel[i] + s.before, s.stride);
      start.push_back(pixel[i] + s.before - tap[i] * s.dilation);
      stop.push_back(FloorDivide(start[i++], s.stride));
    }
    Term term = value(stop, tap);
    const Term none = Like(term, 0);
    for (size_t i = axes.size(); i-- > 0;) {
      term = Guarded(Remainder(start[i], axes[i].stride), 1, term, none);
      term = Guarded(tap[i], axes[i].taps, Guarded(stop[i], stops[i], term, none), none);
    }
    return term;
  });
}

}  // namespace tiletune::model
