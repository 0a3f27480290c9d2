// Resize, one axis at a time. Where each element comes from is a small table, which is a constant
// unless a run decides the sizes.

#include <algorithm>
#include <cmath>

#include "common/arithmetic.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

Term Double(const Term& x) { return Cast(x, Element::kF64); }
Term Double(double x) { return LiteralOf(x, Element::kF64); }
Term Double(const Size& x) { return Cast(x, Element::kF64); }
Term Floor(const Term& x) { return Apply(Function::kFloor, {x}); }

// Along one axis.
struct Scaling {
  Size from = 1;
  Size to = 1;
  // Empty where it stands for exactly `to` over `from`.
  std::optional<float> scale = 1;
  // The region of interest.
  float start = 0;
  float end = 1;

  float Factor() const {
    return scale ? *scale : static_cast<float>(to.fixed()) / static_cast<float>(from.fixed());
  }
  bool is_identity() const { return (scale ? *scale == 1 : from == to) && start == 0 && end == 1; }

  // A scale of 0.6 is a little more as a float. Dividing in floats makes 5 of 3 all the same.
  Term Unscaled(const Term& x) const {
    if (scale) return Double(Cast(x, Element::kF32) / LiteralOf(*scale, Element::kF32));
    return x * Double(from) / Double(to);
  }

  // The nearest place in the input.
  Term Clamped(const Term& place) const { return Min(Max(place, 0), Double(from - 1)); }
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

// `names` are in the enum's order.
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
      if (s.is_identity()) continue;
      CheckTensorShape(With(x.shape, axis, s.to));
      CheckTableSize(s.to.high());
      op_.ExpectAtMost(1, s.from, "its input is empty");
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
  Term Source(const Scaling& s, const Term& index) const {
    const Term x = Double(index);
    const Term last = Double(s.from - 1);
    const Term corner = Double(s.to - 1);
    const Term centred = s.Unscaled(x + Double(0.5)) - Double(0.5);
    switch (mapping_) {
      case Mapping::kHalfPixel: return centred;
      case Mapping::kSymmetric: return s.Unscaled(x - corner / 2) + last / 2;
      case Mapping::kPytorch: return Select(0 < corner, centred, 0);
      case Mapping::kCorners: return Select(0 < corner, x * last / corner, 0);
      case Mapping::kAsymmetric: return s.Unscaled(x);
      case Mapping::kTensorflow: return s.Unscaled(x + Double(0.5));
      case Mapping::kCrop: break;
    }
    // The region is given in floats, so its edges are only as exact as those.
    const Term place =
        Select(0 < corner, Double(s.start) * last + x * Double(s.end - s.start) * last / corner,
               Double(s.start + s.end) * last / 2);
    return Double(Cast(place, Element::kF32));
  }

  Array NearestSources(const Scaling& s) const {
    const Rounding rounding = !is_old_         ? rounding_
                              : s.Factor() < 1 ? Rounding::kUp
                                               : Rounding::kDown;
    return op_.Make(Element::kI32, {s.to}, [&](const Terms& i) {
      const Term at = Source(s, i[0]);
      return s.Clamped(rounding == Rounding::kDown       ? Floor(at)
                       : rounding == Rounding::kUp       ? -Floor(-at)
                       : rounding == Rounding::kHalfDown ? -Floor(Double(0.5) - at)
                                                         : Floor(at + Double(0.5)));
    });
  }

  // How often each element is repeated, if that is all there is to do. Where a run decides the
  // size, one example tells, unless the corners are held.
  std::optional<int64_t> Repeats(Scaling s) const {
    const std::optional<Size> times = ExactQuotient(s.to, s.from);
    if (!times || !times->is_fixed() || *times == 0) return std::nullopt;
    if (!s.from.is_fixed() && (mapping_ == Mapping::kCorners || crops() ||
                               s.scale.value_or(1) != std::floor(s.scale.value_or(1))))
      return std::nullopt;
    s.from = s.from.high();
    s.to = s.from * *times;
    const SharedTensor sources = op_.Peek(NearestSources(s));
    for (int64_t i = 0; i < s.to; ++i) {
      if (ReadNumber(*sources, i).whole != i / times->fixed()) return std::nullopt;
    }
    return times->fixed();
  }

  Array Nearest(const Array& x, int axis, const Scaling& s) const {
    const std::optional<int64_t> repeats = Repeats(s);
    const Array sources = NearestSources(s);
    return op_.Make(x.element, With(x.shape, axis, s.to), [&](const Terms& at) {
      return x(
          With(at, axis,
               repeats ? FloorDivide(at[axis], *repeats) : op_.Index(sources({at[axis]}), s.from)));
    });
  }

  Term Weight(const Term& distance) const {
    const Term d = Apply(Function::kAbs, {distance});
    const Term a = Double(cubic_slope_);
    if (filter_ == Filter::kLinear) return Max(1 - d, 0);
    return Select(1 < d, Select(d < 2, ((d - 5) * d + 8) * d * a - 4 * a, 0),
                  ((a + 2) * d - (a + 3)) * d * d + 1);
  }

  Array Interpolate(const Array& x, int axis, const Scaling& s) const {
    const double squeeze =
        antialiases_ ? std::clamp<double>(s.Factor(), 0.5 / static_cast<double>(s.from.high()), 1)
                     : 1;
    const auto reach =
        static_cast<int64_t>(std::ceil((filter_ == Filter::kLinear ? 1 : 2) / squeeze));
    const Sizes table = {s.to, 2 * reach};
    CheckTableSize(ElementCount(table).high());
    const auto place = [&](const Terms& at) {
      return Floor(Source(s, at[0])) + Double(at[1] + (1 - reach));
    };
    const Array source_of =
        op_.Make(Element::kI32, table, [&](const Terms& at) { return s.Clamped(place(at)); });
    const Array shares = op_.Make(table, [&](const Terms& at) {
      const Term share = Weight((place(at) - Source(s, at[0])) * Double(squeeze));
      return excludes_outside_ ? Select(Equal(s.Clamped(place(at)), place(at)), share, 0) : share;
    });
    const Array totals = op_.Make({s.to, 1}, [&](const Terms& at) {
      return Reduce(Function::kAdd, {2 * reach},
                    [&](const Terms& tap) { return shares({at[0], tap[0]}); });
    });
    const Array weight_of = op_.Make(
        x.element == Element::kF64 ? x.element : Element::kF32, table,
        [&](const Terms& at) { return shares(at) / Select(Equal(totals(at), 0), 1, totals(at)); });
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
    const Array is_inside =
        op_.Make({s.to},
                 [&](const Terms& i) { return Equal(s.Clamped(Source(s, i[0])), Source(s, i[0])); })
            .Along(axis, x.rank());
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
Scaling ByScale(Op& op, int axis, float scale, float rounding = 0) {
  const Size& from = op[0].shape[axis];
  Expect(scale > 0 && scale * static_cast<float>(from.high()) < 0x1p31F, "it cannot scale by {}",
         scale);
  const Term length = Cast(from, Element::kF32) * LiteralOf(scale, Element::kF32) +
                      LiteralOf(rounding, Element::kF32);
  return {from,
          scale == 1 ? from : op.Measure(fmt::format("{}[{}]", op.OwnDimName(), axis), length),
          scale};
}

std::vector<Scaling> ScalingsOfSizes(Op& op, const std::vector<int>& axes,
                                     const std::string& policy) {
  const Sizes sizes = AllExtents(op, op.RequiredExtents("sizes", 3));
  Expect(sizes.size() == axes.size(), "it does not have a size for each axis");
  CheckTensorShape(sizes);
  std::vector<Scaling> scalings;
  for (size_t i = 0; i < axes.size(); ++i)
    scalings.push_back({op[0].shape[axes[i]], sizes[i], std::nullopt});
  if (policy == "stretch" || scalings.empty()) return scalings;
  const auto [least, most] = std::ranges::minmax(scalings, {}, &Scaling::Factor);
  for (size_t i = 0; i < axes.size(); ++i)
    scalings[i] = ByScale(op, axes[i], (policy == "not_larger" ? least : most).Factor(), 0.5);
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
  if (op.Has(3) && op[3].size() != 0) {
    named = ScalingsOfSizes(op, axes, policy);
  } else {
    const std::optional<std::vector<float>> listed = op.Find<std::vector<float>>("scales");
    const std::vector<float> scales = listed ? *listed : Reals(op, is_old ? 1 : 2, axes.size());
    Expect(scales.size() == axes.size(), "it does not have a scale for each axis");
    for (size_t i = 0; i < axes.size(); ++i) named.push_back(ByScale(op, axes[i], scales[i]));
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

}  // namespace

OperatorTable ResamplingOperators() {
  return {{"Resize", Discontinuous(Resize)}, {"Upsample", Discontinuous(Resize)}};
}

}  // namespace tiletune::model
