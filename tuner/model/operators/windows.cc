// Convolution and pooling. Images are [batch, channel, ...] here, as ONNX has them.

#include <algorithm>

#include "common/arithmetic.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/products.h"

namespace tiletune::model {
namespace {

using enum Function;
using WindowAxes = std::vector<WindowAxis>;

constexpr int64_t kMaxWindowSize = 1 << 30;
// A longer sum of reals is taken in blocks, which a convolution's kernel cannot do.
constexpr int64_t kMaxConvDepth = 1 << 17;

Shape SizesOf(Op& op, const char* attribute, size_t count, int64_t least) {
  const Shape sizes = op.Ints(attribute).value_or(Shape(count, least));
  const auto fits = [&](int64_t size) { return size >= least && size <= kMaxWindowSize; };
  Expect(sizes.size() == count && std::ranges::all_of(sizes, fits),
         "its {} {} are not {} sizes of at least {}", attribute, FormatDims(sizes), count, least);
  return sizes;
}

WindowAxes ReadAxes(Op& op, const Shape& image, const Shape& taps) {
  const size_t rank = taps.size();
  CheckTensorShape(taps);
  Expect(rank > 0 && image.size() == rank + 2 && ElementCount(taps) > 0,
         "a window of {} does not suit an image of {}", FormatDims(taps), FormatDims(image));
  const Shape strides = SizesOf(op, "strides", rank, 1);
  const Shape dilations = SizesOf(op, "dilations", rank, 1);
  const Shape pads = SizesOf(op, "pads", 2 * rank, 0);
  const std::string mode = op.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  WindowAxes axes;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& s = axes.emplace_back(WindowAxis{image[i + 2], taps[i], strides[i], dilations[i]});
    if (mode == "NOTSET") std::tie(s.before, s.after) = std::pair(pads[i], pads[i + rank]);
    if (!mode.starts_with("SAME")) continue;
    const int64_t total =
        std::max<int64_t>((CeilDiv(s.extent, s.stride) - 1) * s.stride - s.Slack(), 0);
    s.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    s.after = total - s.before;
  }
  return axes;
}

Shape Each(const WindowAxes& axes, const std::function<int64_t(const WindowAxis&)>& size) {
  Shape sizes;
  for (const WindowAxis& axis : axes) sizes.push_back(size(axis));
  return sizes;
}

Shape StopsOf(const WindowAxes& axes) {
  const Shape stops = Each(axes, &WindowAxis::Stops);
  Expect(std::ranges::count(stops, 0) == 0, "its window is larger than the padded image");
  return stops;
}

// What lies under one tap of the window, when that is at one stop.
Term Under(const WindowAxes& axes, const Terms& stop, const Terms& tap, const Formula& pixel,
           const Term& padding) {
  Terms at;
  for (size_t i = 0; i < axes.size(); ++i) at.push_back(axes[i].At(stop[i], tap[i]));
  Term value = pixel(at);
  for (size_t i = axes.size(); i-- > 0;) value = Guarded(at[i], axes[i].extent, value, padding);
  return value;
}

// With the output channel last in the weight, neighbouring channels make a vector.
Array ConvolveBySums(Op& op, const WindowAxes& axes, int64_t groups, const Factor& image,
                     const Factor& weight) {
  const Shape& w = weight.values.shape;
  const Array whole = op.Make(w, weight);
  const Array turned = Transposed(op, whole, Joined(AxisRange(1, whole.rank()), {0}));
  const Shape shape = Joined({image.values.shape[0], w[0]}, StopsOf(axes));
  return op.Make(image.SumType(), shape, [&](const Terms& at) {
    return Reduce(kAdd, Part(w, 1), [&](const Terms& step) {
      const Term channel = FloorDivide(at[1], std::max<int64_t>(w[0] / groups, 1)) * w[1] + step[0];
      const Term factor = turned(Joined(step, {at[1]}));
      const auto product = [&](const Terms& pixel) {
        return image(Joined({at[0], channel}, pixel)) * factor;
      };
      return Under(axes, Part(at, 2), Part(step, 1), product, Neutral(kAdd, factor.element()));
    });
  });
}

// Each group is one matrix of a batch, with its channels last.
Array ConvolveByProduct(Op& op, WindowAxes axes, int64_t groups, const Factor& image,
                        const Factor& weight) {
  const int64_t images = image.values.shape[0];
  const int64_t n = weight.values.shape[0] / groups;
  const int64_t c = weight.values.shape[1];
  const Shape shape = Joined({images, groups * n}, StopsOf(axes));
  CheckTensorShape(shape);
  if (axes.size() == 1) axes.insert(axes.begin(), WindowAxis());
  const Window window{images, axes[0], axes[1], c};
  CheckWindow(window);
  const MatmulParams w{
      .packs_ahead = true, .m = window.Stops(), .n = n, .k = window.Depth(), .batch = groups};
  const auto is_one_pixel = [](const WindowAxis& s) {
    return s == WindowAxis{.extent = s.extent, .dilation = s.dilation};
  };
  const bool is_pointwise = std::ranges::all_of(axes, is_one_pixel);

  const int64_t pixels = axes[0].extent * axes[1].extent;
  Factor data = image;
  data.values = Transposed(op, image.values.As({images, groups, c, pixels}), {1, 0, 3, 2});
  Factor by{Transposed(op, weight.values.As({groups * n, c, w.k / c}), {0, 2, 1})};
  if (const auto& point = weight.zero_point)
    by.zero_point = point->As(point->size() == 1 ? Shape() : Shape{groups, 1, n});
  const Array sums = Multiply(op, w, data, by, is_pointwise ? std::nullopt : std::optional(window))
                         .As({groups, images, w.m / images, n});
  return Transposed(op, sums, {1, 0, 3, 2}).As(shape);
}

Arrays Conv(Op& op) {
  const Array sums = Convolve(op, {op[0]}, {op[1]});
  if (!op.Has(2)) return {AsResult(op, sums)};
  const Array bias = op[2].Along(1, sums.rank());
  ExpectBroadcastsTo(bias, sums.shape);
  return {AsResult(op, op.Make(sums.shape, [&](const Terms& at) { return sums(at) + bias(at); }))};
}

// With ceil_mode the last window may overhang the padding, though it must start before that.
WindowAxes WithOverhang(Op& op, WindowAxes axes) {
  if (!op.Flag("ceil_mode")) return axes;
  for (WindowAxis& s : axes) {
    const int64_t last_start = -FloorDiv(-s.Slack(), s.stride) * s.stride;
    if (last_start < s.before + s.extent) s.after += last_start - s.Slack();
  }
  return axes;
}

class Pool {
 public:
  explicit Pool(Op& op)
      : op_(op),
        padded_(ReadAxes(op, op[0].shape, op.RequiredInts("kernel_shape"))),
        axes_(WithOverhang(op, padded_)) {}

  Array Make(const Formula& formula) const {
    return op_.Make(op_[0].element, Joined(Part(op_[0].shape, 0, 2), StopsOf(axes_)), formula);
  }

  Term Total(Function function, const Terms& at, const Formula& value) const {
    const auto pixel = [&](const Terms& place) { return value(Joined(Part(at, 0, 2), place)); };
    return Reduce(function, Each(axes_, &WindowAxis::taps), [&](const Terms& tap) {
      return Under(axes_, Part(at, 2), tap, pixel, Neutral(function, value(at).element()));
    });
  }

  int64_t taps() const { return ElementCount(Each(axes_, &WindowAxis::taps)); }

  // How many taps count, at each stop.
  Array Counts(bool with_padding) const {
    WindowAxes counted = padded_;
    for (WindowAxis& s : counted) {
      if (with_padding) s.extent += std::exchange(s.before, 0) + s.after;
    }
    return op_.Make(StopsOf(axes_), [&](const Terms& stop) {
      return Reduce(kAdd, Each(counted, &WindowAxis::taps), [&](const Terms& tap) {
        return Under(
            counted, stop, tap, [](const Terms&) { return LiteralOf(1, Element::kF32); }, 0);
      });
    });
  }

 private:
  Op& op_;
  const WindowAxes padded_;
  const WindowAxes axes_;
};

Arrays MaxPool(Op& op) {
  op.Ignore("storage_order");  // It is for the indices.
  const Pool pool(op);
  return {pool.Make([&](const Terms& at) { return pool.Total(kMax, at, op[0]); })};
}

Arrays AveragePool(Op& op) {
  Expect(IsReal(op[0].element), "it is only supported for reals");
  const Pool pool(op);
  const Array counts = pool.Counts(op.Flag("count_include_pad"));
  return {pool.Make([&](const Terms& at) {
    const Term share = Like(op[0](at), ShareOf(pool.taps()));
    const Term sum = pool.Total(kAdd, at, [&](const Terms& i) { return op[0](i) * share; });
    return sum / (Cast(counts(at), sum.element()) * share);
  })};
}

// In doubles, which hold the powers.
Arrays LpPool(Op& op) {
  const Pool pool(op);
  const Term p = LiteralOf(static_cast<double>(op.Int("p", 2)), Element::kF64);
  const auto power = [&](const Terms& at) {
    return Power(Apply(kAbs, {Cast(op[0](at), Element::kF64)}), p);
  };
  return {pool.Make([&](const Terms& at) {
    const Term sum = pool.Total(kAdd, at, power);
    return Select(Equal(sum, 0), sum, Power(sum, 1 / p));
  })};
}

Arrays Lrn(Op& op) {
  const Array& x = op[0];
  const int64_t size = op.Int("size");
  Expect(x.rank() > 1 && size > 0 && size <= kMaxWindowSize, "it needs channels and a size");
  const WindowAxes across = {{.extent = x.shape[1], .taps = size, .before = (size - 1) / 2}};
  return {op.Make(x.element, x.shape, [&](const Terms& at) {
    const auto square = [&](const Terms& c) { return x(With(at, 1, c[0])) * x(With(at, 1, c[0])); };
    const Term sum = Reduce(
        kAdd, {size}, [&](const Terms& tap) { return Under(across, {at[1]}, tap, square, 0); });
    const Term base =
        Like(sum, op.Real("bias", 1)) + Like(sum, op.Real("alpha", 1e-4F)) / size * sum;
    return x(at) / Power(base, Like(sum, op.Real("beta", 0.75F)));
  })};
}

}  // namespace

Array Convolve(Op& op, const Factor& image, const Factor& weight) {
  const Shape& w = weight.values.shape;
  Expect(w.size() > 2, "its weight has only {} axes", w.size());
  Expect(op.Ints("kernel_shape").value_or(Part(w, 2)) == Part(w, 2),
         "its kernel_shape is not its weight's");
  const WindowAxes axes = ReadAxes(op, image.values.shape, Part(w, 2));
  const int64_t groups = op.Int("group", 1);
  const int64_t channels = image.values.shape[1];
  Expect(groups > 0 && w[0] % groups == 0 && channels % groups == 0 && channels / groups == w[1],
         "a weight of {} does not suit {} channels in {} groups", FormatDims(w), channels, groups);
  const bool is_depthwise = groups > 1 && w[1] == 1;
  const bool is_empty = image.values.size() == 0 || weight.values.size() == 0;
  const int64_t depth = ElementCount(Part(w, 1));
  if (is_depthwise || is_empty || axes.size() > 2 || depth > kMaxConvDepth ||
      !HasGenerator(image, weight, depth))
    return ConvolveBySums(op, axes, groups, image, weight);
  return ConvolveByProduct(op, axes, groups, image, weight);
}

OperatorTable WindowOperators() {
  return {{"AveragePool", AveragePool},
          {"Conv", Conv},
          {"LRN", Lrn},
          {"LpPool", LpPool},
          {"MaxPool", MaxPool}};
}

}  // namespace tiletune::model
