// Convolutions, and their transposes.
#include <algorithm>
#include <cmath>

#include "kernels/ops/direct/problem.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/products.h"
#include "tuner/model/operators/windows.h"

namespace tiletune::model {
namespace {

using enum Function;

// A longer sum of reals is taken in blocks, which a convolution's kernel cannot do.
constexpr int64_t kMaxConvDepth = 1 << 17;

// With the output channel last in the weight, neighbouring channels make a vector.
Array ConvolveBySums(Op& op, const WindowAxes& axes, int64_t groups, const Factor& image,
                     const Factor& weight) {
  const Sizes& w = weight.values.shape;
  const Array whole = op.Make(w, weight);
  const Array turned = Transposed(op, whole, Joined(AxisRange(1, whole.rank()), {0}));
  const Sizes shape = Joined({image.values.shape[0], w[0]}, StopsOf(op, axes));
  return op.Make(image.SumType(), shape, [&](const Terms& at) {
    return Reduce(kAdd, Part(w, 1), [&](const Terms& step) {
      const Term channel = FloorDivide(at[1], Max(w[0] / groups, 1)) * w[1] + step[0];
      const Term factor = turned(Joined(step, {at[1]}));
      const auto product = [&](const Terms& pixel) {
        return image(Joined({at[0], channel}, pixel)) * factor;
      };
      return Under(axes, Part(at, 2), Part(step, 1), product, Neutral(kAdd, factor.element()));
    });
  });
}

// Each group is one matrix of a batch, with its channels last.
Array ConvolveByProduct(Op& op, const WindowAxes& axes, int64_t groups, const Factor& image,
                        const Factor& weight) {
  const Size images = image.values.shape[0];
  const Size n = weight.values.shape[0] / groups;
  const Size c = weight.values.shape[1];
  const Sizes shape = Joined({images, groups * n}, StopsOf(op, axes));
  CheckTensorShape(shape);
  const OpenWindow window = WindowOver(axes, images, c.fixed());
  const Product w{
      .packs_ahead = true, .m = window.Stops(), .n = n, .k = window.Depth(), .batch = groups};
  const auto is_one_pixel = [](const OpenWindowAxis& s) {
    return s == OpenWindowAxis{.extent = s.extent, .dilation = s.dilation};
  };
  const bool is_pointwise = std::ranges::all_of(axes, is_one_pixel);

  const Size pixels = window.down.extent * window.across.extent;
  Factor data = image;
  data.values = Transposed(op, image.values.As({images, groups, c, pixels}), {1, 0, 3, 2});
  Factor by{Transposed(op, weight.values.As({groups * n, c, w.k / c}), {0, 2, 1})};
  if (const auto& point = weight.zero_point)
    by.zero_point = point->As(point->size() == 1 ? Sizes() : Sizes{groups, 1, n});
  const Array sums = Multiply(op, w, data, by, is_pointwise ? std::nullopt : std::optional(window))
                         .As({groups, images, w.m / images, n});
  return Transposed(op, sums, {1, 0, 3, 2}).As(shape);
}

// A kernel slides along two axes. Along a third, each stop becomes an image of its own, and its
// taps become more channels.
Array ConvolveInPlanes(Op& op, const WindowAxes& axes, int64_t groups, const Factor& image,
                       const Factor& weight) {
  if (axes.size() <= 2) return ConvolveByProduct(op, axes, groups, image, weight);
  const Sizes& w = weight.values.shape;
  const Size images = image.values.shape[0];
  const OpenWindowAxis& deep = axes.front();
  const Size stops = StopsOf(op, axes).front();
  const Sizes plane = Part(image.values.shape, 3);
  const Array volumes = image.values.As({images, groups, w[1], deep.extent, ElementCount(plane)});
  Factor planes = image;
  planes.values =
      op.Make(volumes.element, {images, stops, groups, deep.taps, w[1], ElementCount(plane)},
              [&](const Terms& at) {
                const Term depth = deep.At(at[1], at[3]);
                return Guarded(depth, deep.extent, volumes({at[0], at[2], at[4], depth, at[5]}),
                               image.zero_point ? image.zero_point->As({})({}) : 0);
              })
          .As(Joined({images * stops, groups * deep.taps * w[1]}, plane));
  const Factor by{Moved(op, weight.values, 2, 1).As(Joined({w[0], deep.taps * w[1]}, Part(w, 3))),
                  weight.zero_point};
  const Array sums = ConvolveInPlanes(op, Part(axes, 1), groups, planes, by);
  return Moved(op, sums.As(Joined({images, stops}, Part(sums.shape, 1))), 1, 2);
}

// A direct convolution skips the padding, where a product would make a NaN of an infinite weight.
bool AreFinite(const SharedTensor& values) {
  for (size_t i = 0, size = values ? values->size() : 0; i < size; ++i) {
    if (!std::isfinite(values->At(i))) return false;
  }
  return values != nullptr;
}

// A first layer's few channels make rows too short for a product, though bytes need fewer.
bool PrefersDirect(const OpenWindow& window, int64_t groups, const Factor& weight) {
  const Shape w = weight.values.shape.fixed();
  const bool is_short = w[1] <= 4 && (!IsByte(weight.values.element) || window.Depth() <= 32);
  return IsWorthAKernel(window, w[0]) && (groups > 1 || is_short);
}

Array ConvolveAlong(Op& op, const WindowAxes& axes, int64_t groups, const Factor& image,
                    const Factor& weight) {
  const Sizes& w = weight.values.shape;
  const bool is_empty = image.values.size() == 0 || weight.values.size() == 0 || !w.is_fixed();
  const Size depth = ElementCount(Part(w, 1));
  if (is_empty || depth > kMaxConvDepth || !HasGenerator(image, weight, depth))
    return ConvolveBySums(op, axes, groups, image, weight);
  const bool is_depthwise = groups > 1 && w[1] == 1;
  const Form plain = is_depthwise
                         ? Form{"map", ConvolveBySums(op, axes, groups, image, weight)}
                         : Form{"packed", ConvolveInPlanes(op, axes, groups, image, weight)};
  const bool is_narrow =
      w[1] <= kMaxGroupInputs && (groups == 1 || w[0] / groups <= kMaxGroupOutputs);
  const bool is_pointwise = depth == w[1] && (groups == 1 || is_depthwise);
  if (axes.size() > 2 || !is_narrow || is_pointwise ||
      !(is_depthwise || AreFinite(op.Peek(weight.values))))
    return plain.array;
  const OpenWindow window = WindowOver(axes, image.values.shape[0], groups * w[1].fixed());
  return DirectOr(
      op, fmt::format("form of conv:{},groups={}", SiteOf(window, w[0]), groups), plain,
      [&] { return ConvolveDirectly(op, axes, groups, image, weight); },
      PrefersDirect(window, groups, weight));
}

Arrays WithBias(Op& op, const Array& sums) {
  if (!op.Has(2)) return {AsResult(op, sums)};
  const Array bias = op[2].Along(1, sums.rank());
  ExpectBroadcastsTo(op, bias, sums.shape);
  return {AsResult(op, op.Make(sums.shape, [&](const Terms& at) { return sums(at) + bias(at); }))};
}

// Of the convolution that would take the output back to the input.
WindowAxes TransposedAxes(Op& op, const Sizes& input, const Sizes& taps) {
  const size_t rank = taps.size();
  WindowAxes axes = ReadAxes(op, input, taps);
  const Shape extra = SizesOf(op, "output_padding", rank, 0);
  const std::string mode = op.Find<std::string>("auto_pad").value_or("");
  std::optional<Shape> wanted = op.Ints("output_shape");
  if (wanted && wanted->size() == rank + 2) wanted = Part(*wanted, 2);
  Expect(!wanted || wanted->size() == rank, "its output_shape does not suit its input");
  if (wanted) CheckTensorShape(*wanted);
  for (size_t i = 0; i < rank; ++i) {
    OpenWindowAxis& s = axes[i];
    const Size whole = (s.extent - 1) * s.stride + s.Reach() + extra[i];
    if (wanted || mode.starts_with("SAME")) {
      s.extent = wanted ? (*wanted)[i] : s.extent * s.stride;
      const Size total = Max(whole - s.extent, 0);
      s.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    } else {
      s.extent = whole - s.before - s.after;
    }
    s.after = whole - extra[i] - s.before - s.extent;
    op.ExpectAtMost(1, s.extent, "its padding leaves no output");
    s.extent = Max(s.extent, 0);
  }
  return axes;
}

// With strides of 1, it is a convolution by the weight turned round. `weight` is by group.
Array ConvolveBackwards(Op& op, WindowAxes axes, const Array& x, const Array& weight) {
  for (size_t i = 0; OpenWindowAxis & s : axes) {
    s = {x.shape[2 + i++],       s.taps, 1, s.dilation, s.Reach() - 1 - s.before,
         s.Reach() - 1 - s.after};
  }
  const Sizes& w = weight.shape;
  const Array turned =
      op.Make(weight.element, Joined({w[0], w[2], w[1]}, Part(w, 3)), [&](Terms at) {
        std::swap(at[1], at[2]);
        for (size_t i = 3; i < w.size(); ++i) at[i] = w[i] - 1 - at[i];
        return weight(at);
      });
  return ConvolveAlong(op, axes, w[0].fixed(), {x},
                       {turned.As(Joined({w[0] * w[2], w[1]}, Part(w, 3)))});
}

// A matmul makes each pixel's share of every tap, and those that meet on an output are summed.
// Nothing is multiplied by a made-up zero.
Array Spread(Op& op, const WindowAxes& axes, const Array& x, const Array& weight) {
  const auto [groups, c, n] = std::tuple(weight.shape[0], weight.shape[1], weight.shape[2]);
  const Size images = x.shape[0];
  const Sizes stops = Part(x.shape, 2);
  const Sizes taps = Part(weight.shape, 3);
  const Array by = Moved(op, weight, 2, weight.rank() - 1);
  std::optional<Array> shares;
  if (c > 1) {
    const Array rows = Transposed(op, x.As({images, groups, c, ElementCount(stops)}), {1, 0, 3, 2});
    shares = MatMul(op, {rows.As({groups, images * ElementCount(stops), c})},
                    {by.As({groups, c, ElementCount(taps) * n})})
                 .As({groups, images, ElementCount(stops), ElementCount(taps), n});
  }
  const Array sums = op.Make(
      Joined(Joined({images}, Each(axes, &OpenWindowAxis::extent)), {groups, n}),
      [&](const Terms& at) {
        const Term& group = at[at.size() - 2];
        return SumOnto(axes, stops, Part(at, 1), [&](const Terms& stop, const Terms& tap) {
          if (shares)
            return (*shares)({group, at[0], OffsetOf(stops, stop), OffsetOf(taps, tap), at.back()});
          return x(Joined({at[0], group}, stop)) * by(Joined(Joined({group, 0}, tap), {at.back()}));
        });
      });
  return Moved(op, sums.As(Joined(Part(sums.shape, 0, x.rank() - 1), {groups * n})), x.rank() - 1,
               1);
}

Arrays ConvTranspose(Op& op) {
  const Sizes w = op[1].shape.fixed();
  const WindowAxes axes = TransposedAxes(op, op[0].shape, TapsOf(op, w));
  const int64_t groups = op.Int("group", 1);
  const std::string otherwise = fmt::format("a weight of {} does not suit {} channels in {} groups",
                                            FormatDims(w), op[0].shape[1], groups);
  Expect(groups > 0 && w[0] > 0 && w[0] % groups == 0 && IsReal(op[0].element), "{}", otherwise);
  const Array x = Fitted(op, op[0], With(op[0].shape, 1, w[0]), otherwise);
  const Array weight = op[1].As(Joined({groups, w[0] / groups}, Part(w, 1)));
  const auto is_plain = [](const OpenWindowAxis& s) {
    return s.stride == 1 && IsAtMost(Max(s.before, s.after), s.Reach() - 1);
  };
  return WithBias(op, std::ranges::all_of(axes, is_plain) ? ConvolveBackwards(op, axes, x, weight)
                                                          : Spread(op, axes, x, weight));
}

Arrays Col2Im(Op& op) {
  const Array& x = op[0];
  const Sizes image = AllExtents(op, op.RequiredExtents("image_shape", 1));
  const Shape taps = op.RequiredInts("block_shape", 2);
  CheckTensorShape(image);
  const WindowAxes axes = ReadAxes(op, Joined({1, 1}, image), taps);
  const Sizes stops = StopsOf(op, axes);
  const std::string otherwise = fmt::format("columns of shape {} do not suit an image of {}",
                                            FormatDims(x.shape), FormatDims(image));
  Expect(x.rank() == 3, "{}", otherwise);
  op.ExpectEqual(x.shape[2], ElementCount(stops), otherwise);
  const Size channels = EachOf(op, x.shape[1], ElementCount(taps), otherwise);
  const Array columns = Reshaped(op, x, {x.shape[0], channels, ElementCount(taps), x.shape[2]});
  return {op.Make(x.element, Joined(Part(columns.shape, 0, 2), image), [&](const Terms& at) {
    return SumOnto(axes, stops, Part(at, 2), [&](const Terms& stop, const Terms& tap) {
      return columns({at[0], at[1], OffsetOf(taps, tap), OffsetOf(stops, stop)});
    });
  })};
}

Arrays CausalConvWithState(Op& op) {
  const Array& x = op[0];
  const int64_t dilation = op.Int("dilation", 1);
  Expect(x.rank() == 3 && op[1].rank() == 3 && dilation > 0 && dilation <= kMaxWindowSize,
         "it needs a signal, a weight and a dilation");
  const Sizes state = With(x.shape, 2, (op[1].shape[2] - 1) * dilation);
  const Array past = op.Has(3) ? Reshaped(op, op[3], state) : Filled(op, x.element, state, 0);
  const Array whole = Concatenated(op, {past, x}, 2);
  Array y = x.shape[2] == 0
                ? x
                : op.Call("Conv", {whole, op[1], op.Optional(2)},
                          {{"group", x.shape[1].fixed()}, {"dilations", Shape{dilation}}});
  if (op.Choice("activation", {"none", "silu", "swish"}) != "none") y = op.Call("Swish", {y});
  return {y, Sliced(op, whole, 2, x.shape[2], state[2])};
}

}  // namespace

Array ConvolveDirectly(Op& op, const WindowAxes& axes, int64_t groups, const Factor& image,
                       const Factor& weight) {
  const Size images = image.values.shape[0];
  const Size n = weight.values.shape[0];
  const Size c = weight.values.shape[1];
  const OpenWindow window = WindowOver(axes, images, groups * c.fixed());
  const Product w{
      .m = window.Stops(), .n = n, .k = window.Depth() / groups, .direct_groups = groups};
  const Factor data{Moved(op, image.values, 1, image.values.rank() - 1), image.zero_point};
  Factor by{Transposed(op, weight.values.As({n, c, w.k / c}), {2, 1, 0})};
  if (const auto& point = weight.zero_point) by.zero_point = point->As({point->size()});
  const Array sums =
      Multiply(op, w, data, by, window).As(Joined(Joined({images}, StopsOf(op, axes)), {n}));
  return Moved(op, sums, sums.rank() - 1, 1);
}

Array Convolve(Op& op, const Factor& image, const Factor& weight) {
  const Sizes& w = weight.values.shape;
  const WindowAxes axes = ReadAxes(op, image.values.shape, TapsOf(op, w));
  const int64_t groups = op.Int("group", 1);
  const std::string otherwise = fmt::format("a weight of {} does not suit {} channels in {} groups",
                                            FormatDims(w), image.values.shape[1], groups);
  Expect(groups <= kMaxModelElements, "{}", otherwise);
  EachOf(op, w[0], groups, otherwise);
  const Array fitted =
      Fitted(op, image.values, With(image.values.shape, 1, w[1] * groups), otherwise);
  return ConvolveAlong(op, axes, groups, {fitted, image.zero_point}, weight);
}

OperatorTable ConvolutionOperators() {
  return {{"CausalConvWithState", CausalConvWithState},
          {"Col2Im", Col2Im},
          {"Conv", [](Op& op) { return WithBias(op, Convolve(op, {op[0]}, {op[1]})); }},
          {"ConvTranspose", ConvTranspose}};
}

}  // namespace tiletune::model
