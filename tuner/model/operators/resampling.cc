// Resize and Pad. Where each element comes from is worked out ahead, one axis at a time.

#include <algorithm>
#include <cmath>

#include "common/arithmetic.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

// Element i along the axis is the one at sources[i].
Array Pick(Op& op, const Array& x, int axis, const std::vector<double>& sources) {
  const int64_t extent = std::ssize(sources);
  const int64_t repeats = std::max<int64_t>(extent / std::max<int64_t>(x.shape[axis], 1), 1);
  bool only_repeats = true;
  for (int64_t i = 0; i < extent; ++i)
    only_repeats = only_repeats && static_cast<int64_t>(sources[i]) == i / repeats;
  const Array table = op.Make(VectorOf(Element::kI32, sources));
  return op.Make(x.element, With(x.shape, axis, extent), [&](const Terms& at) {
    return x(With(at, axis,
                  only_repeats ? FloorDivide(at[axis], repeats)
                               : op.Index(table({at[axis]}), x.shape[axis])));
  });
}

// Along one axis.
struct Scaling {
  int64_t from = 1;
  int64_t to = 1;
  float scale = 1;
  // The region of interest.
  float start = 0;
  float end = 1;
  // Whether the scale stands for exactly `to` over `from`.
  bool is_by_size = false;

  // A scale of 0.6 is a little more as a float. Dividing in floats makes 5 of 3 all the same.
  double Unscaled(double x) const {
    if (!is_by_size) return static_cast<float>(x) / scale;
    return x * static_cast<double>(from) / static_cast<double>(to);
  }
};

enum class Filter : uint8_t { kNearest, kLinear, kCubic };
enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };
enum class Mapping : uint8_t {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kCorners,
  kAsymmetric,
  kTensorflow,
  kCrop,
};

// `names` are in the enum's order. There are too many samples to compare names for each.
template <typename Enum>
Enum Chosen(Op& op, const std::string& attribute, const std::vector<std::string>& names) {
  return static_cast<Enum>(std::ranges::find(names, op.Choice(attribute, names)) - names.begin());
}

class Resizer {
 public:
  Resizer(Op& op, bool is_old)
      : op_(op),
        is_old_(is_old),
        filter_(Chosen<Filter>(op, "mode", {"nearest", "linear", "cubic"})),
        mapping_(is_old ? Mapping::kAsymmetric
                        : Chosen<Mapping>(op, "coordinate_transformation_mode",
                                          {"half_pixel", "half_pixel_symmetric",
                                           "pytorch_half_pixel", "align_corners", "asymmetric",
                                           "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(Chosen<Rounding>(op, "nearest_mode",
                                   {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_slope_(op.Real("cubic_coeff_a", -0.75F)),
        extrapolation_(op.Real("extrapolation_value", 0)),
        excludes_outside_(op.Flag("exclude_outside")),
        antialiases_(op.Flag("antialias")) {}

  bool crops() const { return mapping_ == Mapping::kCrop; }

  Array Resize(Array x, const std::vector<Scaling>& scalings) const {
    const Element element = x.element;
    const bool rounds = !IsReal(element) && filter_ != Filter::kNearest;
    if (rounds) x = Converted(op_, x, TraitsOf(element).bytes <= 2 ? Element::kF32 : Element::kF64);
    for (int axis = x.rank(); axis-- > 0;) {
      const Scaling& s = scalings[axis];
      if (s.scale == 1 && s.start == 0 && s.end == 1) continue;
      CheckTensorShape(With(x.shape, axis, s.to));
      CheckTableSize(s.to);
      Expect(s.from > 0, "its input is empty");
      x = filter_ == Filter::kNearest ? Nearest(x, axis, s) : Interpolate(x, axis, s);
      if (crops()) x = Extrapolate(x, axis, s);
    }
    return op_.Make(element, x.shape, [&](const Terms& at) {
      if (!rounds) return x(at);
      const ElementTraits& range = TraitsOf(element);
      return Min(Max(Apply(Function::kRound, {x(at)}), Like(x(at), range.lowest)),
                 Like(x(at), range.highest));
    });
  }

 private:
  // Where an output lies in the input. With sizes, each formula has one division, so a tie is
  // exact.
  double Source(const Scaling& s, int64_t index) const {
    const auto x = static_cast<double>(index);
    const auto last = static_cast<double>(s.from - 1);
    const auto corner = static_cast<double>(s.to - 1);
    const double centred = s.Unscaled(x + 0.5) - 0.5;
    switch (mapping_) {
      case Mapping::kHalfPixel: return centred;
      case Mapping::kSymmetric: return s.Unscaled(x - corner / 2) + last / 2;
      case Mapping::kPytorch: return s.to > 1 ? centred : 0;
      case Mapping::kCorners: return s.to > 1 ? x * last / corner : 0;
      case Mapping::kAsymmetric: return s.Unscaled(x);
      case Mapping::kTensorflow: return s.Unscaled(x + 0.5);
      case Mapping::kCrop: break;
    }
    // The region is given in floats, so its edges are only as exact as those.
    if (s.to == 1) return static_cast<float>((s.start + s.end) * last / 2);
    return static_cast<float>(s.start * last + x * (s.end - s.start) * last / corner);
  }

  Array Nearest(const Array& x, int axis, const Scaling& s) const {
    const Rounding rounding = !is_old_ ? rounding_ : s.scale < 1 ? Rounding::kUp : Rounding::kDown;
    std::vector<double> sources;
    for (int64_t i = 0; i < s.to; ++i) {
      const double at = Source(s, i);
      const double nearest = rounding == Rounding::kDown       ? std::floor(at)
                             : rounding == Rounding::kUp       ? std::ceil(at)
                             : rounding == Rounding::kHalfDown ? std::ceil(at - 0.5)
                                                               : std::floor(at + 0.5);
      sources.push_back(std::clamp(nearest, 0.0, static_cast<double>(s.from - 1)));
    }
    return Pick(op_, x, axis, sources);
  }

  double Weight(double distance) const {
    const double d = std::abs(distance);
    const double a = cubic_slope_;
    if (filter_ == Filter::kLinear) return std::max(1 - d, 0.0);
    if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? ((d - 5) * d + 8) * d * a - 4 * a : 0;
  }

  Array Interpolate(const Array& x, int axis, const Scaling& s) const {
    const double squeeze =
        antialiases_ ? std::clamp<double>(s.scale, 0.5 / static_cast<double>(s.from), 1) : 1;
    const auto reach =
        static_cast<int64_t>(std::ceil((filter_ == Filter::kLinear ? 1 : 2) / squeeze));
    const Shape table = {s.to, 2 * reach};
    CheckTableSize(ElementCount(table));
    std::vector<double> sources;
    std::vector<double> weights;
    for (int64_t i = 0; i < s.to; ++i) {
      const double at = Source(s, i);
      double total = 0;
      for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
        const double source = std::floor(at) + static_cast<double>(tap);
        sources.push_back(std::clamp(source, 0.0, static_cast<double>(s.from - 1)));
        const bool is_left_out = excludes_outside_ && sources.back() != source;
        total += weights.emplace_back(is_left_out ? 0 : Weight((source - at) * squeeze));
      }
      for (double& weight : std::span(weights).last(2 * reach)) weight /= total == 0 ? 1 : total;
    }
    const Array source_of = op_.Make(VectorOf(Element::kI32, sources)).As(table);
    const Array weight_of =
        op_.Make(VectorOf(x.element == Element::kF64 ? x.element : Element::kF32, weights))
            .As(table);
    return op_.Make(With(x.shape, axis, s.to), [&](const Terms& at) {
      const auto pixel = [&](const Term& tap) {
        return x(With(at, axis, op_.Index(source_of({at[axis], tap}), s.from)));
      };
      const auto blend = [&](const std::function<Term(const Term&)>& value) {
        return Reduce(Function::kAdd, {2 * reach}, [&](const Terms& tap) {
          return value(tap[0]) * weight_of({at[axis], tap[0]});
        });
      };
      // The rounded weights need not add up to 1, yet what is flat must stay so.
      const Term middle = pixel(reach - 1);
      const Term is_flat =
          reach == 1 ? Equal(middle, pixel(1))
                     : Equal(blend([&](const Term& tap) { return pixel(tap) - middle; }), 0);
      return Select(is_flat, middle, blend(pixel));
    });
  }

  Array Extrapolate(const Array& x, int axis, const Scaling& s) const {
    std::vector<double> flags;
    for (int64_t i = 0; i < s.to; ++i) {
      const double at = Source(s, i);
      flags.push_back(at >= 0 && at <= static_cast<double>(s.from - 1) ? 1 : 0);
    }
    const Array is_inside = op_.Make(VectorOf(Element::kBool, flags)).Along(axis, x.rank());
    return op_.Make(x.shape, [&](const Terms& at) {
      return Select(is_inside(at), x(at), Like(x(at), extrapolation_));
    });
  }

  Op& op_;
  const bool is_old_;
  const Filter filter_;
  const Mapping mapping_;
  const Rounding rounding_;
  const float cubic_slope_;
  const float extrapolation_;
  const bool excludes_outside_;
  const bool antialiases_;
};

std::vector<int> AxesOrAll(Op& op, size_t or_input = SIZE_MAX) {
  const std::optional<Shape> given = op.Ints("axes", or_input);
  return given ? ToAxes(*given, op[0].rank()) : AxisRange(0, op[0].rank());
}

std::vector<float> Reals(Op& op, size_t input, size_t count) {
  const Tensor& tensor = op.Known(input);
  Expect(tensor.size() == count, "input {} has {} values, and not {}", input, tensor.size(), count);
  std::vector<float> values;
  for (size_t i = 0; i < count; ++i) {
    values.push_back(static_cast<float>(tensor.At(i)));
    Expect(std::isfinite(values.back()), "input {} is not finite", input);
  }
  return values;
}

// With `rounding` added before the fraction is dropped.
Scaling ByScale(int64_t from, float scale, float rounding = 0) {
  const float length = scale * static_cast<float>(from);
  Expect(scale > 0 && length < 0x1p31F, "it cannot scale by {}", scale);
  return {from, static_cast<int64_t>(length + rounding), scale};
}

std::vector<Scaling> ScalingsOfSizes(Op& op, const std::vector<int>& axes,
                                     const std::string& policy) {
  const Shape sizes = op.RequiredInts("sizes", 3);
  Expect(sizes.size() == axes.size(), "it does not have a size for each axis");
  CheckTensorShape(sizes);
  std::vector<Scaling> scalings;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t from = op[0].shape[axes[i]];
    const float scale = static_cast<float>(sizes[i]) / static_cast<float>(from);
    scalings.push_back({.from = from, .to = sizes[i], .scale = scale, .is_by_size = true});
  }
  if (policy == "stretch" || scalings.empty()) return scalings;
  const auto [least, most] = std::ranges::minmax(scalings, {}, &Scaling::scale);
  for (Scaling& s : scalings)
    s = ByScale(s.from, policy == "not_larger" ? least.scale : most.scale, 0.5);
  return scalings;
}

Arrays Resize(Op& op) {
  const Array& x = op[0];
  const bool is_old = op.opset() < 11;
  const Resizer resizer(op, is_old);
  const std::vector<int> axes = AxesOrAll(op);
  const std::string policy =
      op.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::vector<Scaling> named;
  if (op.Has(3) && op[3].size() > 0) {
    named = ScalingsOfSizes(op, axes, policy);
  } else {
    const std::optional<std::vector<float>> listed = op.Find<std::vector<float>>("scales");
    const std::vector<float> scales = listed ? *listed : Reals(op, is_old ? 1 : 2, axes.size());
    Expect(scales.size() == axes.size(), "it does not have a scale for each axis");
    for (size_t i = 0; i < axes.size(); ++i) named.push_back(ByScale(x.shape[axes[i]], scales[i]));
  }
  const std::vector<float> region =
      resizer.crops() ? Reals(op, 1, 2 * axes.size()) : std::vector<float>();
  std::vector<Scaling> scalings(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    Scaling& s = scalings[axes[i]] = named[i];
    if (resizer.crops()) std::tie(s.start, s.end) = std::pair(region[i], region[i + axes.size()]);
  }
  return {resizer.Resize(x, scalings)};
}

// Negative padding crops first.
Array PadFromItself(Op& op, const Array& x, int axis, const std::string& mode, int64_t before,
                    int64_t after) {
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t extent = x.shape[axis] - first + std::min<int64_t>(after, 0);
  Expect(extent > 0, "it has nothing left to pad with");
  CheckTableSize(before + x.shape[axis] + after);
  const int64_t period = mode == "wrap" ? extent : std::max<int64_t>(2 * extent - 2, 1);
  std::vector<double> sources;
  for (int64_t i = -before - first; i < x.shape[axis] + after - first; ++i) {
    const int64_t phase = i - FloorDiv(i, period) * period;
    const int64_t source = mode == "edge"   ? std::clamp<int64_t>(i, 0, extent - 1)
                           : phase < extent ? phase
                                            : period - phase;
    sources.push_back(static_cast<double>(first + source));
  }
  return Pick(op, x, axis, sources);
}

Arrays Pad(Op& op) {
  Array x = op[0];
  const std::string mode = op.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  const std::vector<int> axes = AxesOrAll(op, 3);
  const Shape pads = op.RequiredInts("pads", 1);
  Expect(pads.size() == 2 * axes.size(), "it does not have two pads for each axis");
  const float usual = op.Real("value", 0);
  for (size_t i = 0; const int axis : axes) {
    const int64_t before = std::clamp(pads[i], -kMaxModelElements, kMaxModelElements);
    const int64_t after =
        std::clamp(pads[axes.size() + i++], -kMaxModelElements, kMaxModelElements);
    if (before == 0 && after == 0) continue;
    const Shape shape = With(x.shape, axis, before + x.shape[axis] + after);
    CheckTensorShape(shape);
    if (mode != "constant") {
      x = PadFromItself(op, x, axis, mode, before, after);
      continue;
    }
    x = op.Make(x.element, shape, [&](const Terms& at) {
      const Term inside = x(With(at, axis, at[axis] - before));
      return Guarded(at[axis] - before, x.shape[axis], inside,
                     op.Has(2) ? op[2].As({})({}) : Like(inside, usual));
    });
  }
  return {x};
}

// Where a pixel is left over, the end gets the padding, and loses the pixel.
Arrays CenterCropPad(Op& op) {
  const Array& x = op[0];
  const std::vector<int> axes = AxesOrAll(op);
  const Shape sizes = op.RequiredInts("shape", 1);
  Expect(sizes.size() == axes.size(), "it does not have a size for each axis");
  Shape shape = x.shape;
  for (size_t i = 0; const int axis : axes) shape[axis] = sizes[i++];
  return {op.Make(x.element, shape, [&](Terms at) {
    for (const int axis : axes) at[axis] = at[axis] + (x.shape[axis] - shape[axis]) / 2;
    Term value = x(at);
    for (const int axis : axes) value = Guarded(at[axis], x.shape[axis], value, 0);
    return value;
  })};
}

}  // namespace

OperatorTable ResamplingOperators() {
  return {{"CenterCropPad", CenterCropPad},
          {"Pad", Pad},
          {"Resize", Discontinuous(Resize)},
          {"Upsample", Discontinuous(Resize)}};
}

}  // namespace tiletune::model
