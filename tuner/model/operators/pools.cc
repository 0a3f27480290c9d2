// Pools, which reduce what lies under a window.
#include <algorithm>

#include "common/arithmetic.h"
#include "kernels/ops/direct/max_pool.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/products.h"

namespace tiletune::model {
namespace {

using enum Function;

// Up to here a map does as well as a kernel, and what is around it fuses into it.
constexpr int64_t kSmallWindow = 9;
// Beyond this a sum is taken in blocks, which a kernel cannot do.
constexpr int64_t kMaxKernelTaps = 1 << 12;

// With ceil_mode the last window may overhang the padding, though it must start before that.
WindowAxes WithOverhang(Op& op, WindowAxes axes) {
  if (!op.Flag("ceil_mode")) return axes;
  for (OpenWindowAxis& s : axes) {
    const Size last_start = -FloorDiv(-s.Slack(), s.stride) * s.stride;
    // Only a stride beyond the window, or padding as wide, can make it start too late.
    const Size starts_in_time = IsBelow(last_start, s.before + s.extent);
    s.after += starts_in_time * (last_start - s.Slack());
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
    return op_.Make(op_[0].element, OutputShape(), formula);
  }

  Term Total(Function function, const Terms& at, const Formula& value) const {
    const auto pixel = [&](const Terms& place) { return value(Joined(Part(at, 0, 2), place)); };
    return Reduce(function, Each(axes_, &OpenWindowAxis::taps), [&](const Terms& tap) {
      return Under(axes_, Part(at, 2), tap, pixel, Neutral(function, value(at).element()));
    });
  }

  int64_t taps() const { return ElementCount(Each(axes_, &OpenWindowAxis::taps)).fixed(); }

  Array Largest() const {
    const Array x = Widened(op_, op_[0]);
    const Array plain =
        op_.Make(OutputShape(), [&](const Terms& at) { return Total(kMax, at, x); });
    if (!HasKernel() || (x.element != Element::kF32 && !IsByte(x.element))) return plain;
    const DType dtype = ParseDType(x.element == Element::kF32  ? "f32"
                                   : x.element == Element::kI8 ? "i8"
                                                               : "u8");
    return Either("max_pool", plain, [&] {
      const std::vector<Size> list = window().List();
      const KernelCall call =
          CallOf(Workload::Make<MaxPool>(AtUpperBounds(window()), dtype),
                 {list.begin(), list.end()}, {{"data", Moved(op_, x, 1, x.rank() - 1).id}});
      const Array largest = op_.Make(call, Joined(Without(plain.shape, 1), {x.shape[1]}));
      return Moved(op_, largest, x.rank() - 1, 1);
    });
  }

  // Of each value times the share. As a kernel, it is a depthwise convolution.
  Array Sum(double share) const {
    const Array x = Widened(op_, op_[0]);
    const Array plain = op_.Make(OutputShape(), [&](const Terms& at) {
      return Total(kAdd, at, [&](const Terms& i) { return x(i) * Like(x(i), share); });
    });
    if (!HasKernel() || x.element != Element::kF32) return plain;
    const Array weight =
        Filled(op_, x.element, Joined({x.shape[1], 1}, Each(axes_, &OpenWindowAxis::taps)), share);
    return Either("average_pool", plain,
                  [&] { return ConvolveDirectly(op_, axes_, x.shape[1].fixed(), {x}, {weight}); });
  }

  bool HasDilatedOverhang() const {
    return !std::ranges::equal(padded_, axes_,
                               [](const OpenWindowAxis& a, const OpenWindowAxis& b) {
                                 return a.dilation == 1 || IsAtMost(b.after, a.after);
                               });
  }

  // How many taps count, at each stop.
  Array Counts(bool with_padding) const {
    WindowAxes counted = padded_;
    for (OpenWindowAxis& s : counted) {
      if (with_padding) s.extent += std::exchange(s.before, 0) + s.after;
    }
    return op_.Make(StopsOf(op_, axes_), [&](const Terms& stop) {
      return Reduce(kAdd, Each(counted, &OpenWindowAxis::taps), [&](const Terms& tap) {
        return Under(
            counted, stop, tap, [](const Terms&) { return LiteralOf(1, Element::kF32); }, 0);
      });
    });
  }

 private:
  Sizes OutputShape() const { return Joined(Part(op_[0].shape, 0, 2), StopsOf(op_, axes_)); }
  OpenWindow window() const { return WindowOver(axes_, op_[0].shape[0], op_[0].shape[1].fixed()); }

  bool HasKernel() const {
    return axes_.size() <= 2 && op_[0].shape[1].is_fixed() && op_[0].size() != 0 && taps() > 1 &&
           taps() <= kMaxKernelTaps;
  }

  Array Either(std::string_view kind, const Array& plain,
               const std::function<Array()>& direct) const {
    return DirectOr(op_, fmt::format("form of {}:{}", kind, SiteOf(window(), window().channels)),
                    {"map", plain}, direct,
                    taps() > kSmallWindow && IsWorthAKernel(window(), window().channels));
  }

  Op& op_;
  const WindowAxes padded_;
  const WindowAxes axes_;
};

// An index counts through the whole input, and is that of the window's first largest value.
Arrays MaxPoolWithIndices(Op& op) {
  const Array& x = op[0];
  const Pool pool(op);
  const Array largest = Converted(op, pool.Largest(), x.element);
  const bool is_column_major = op.Flag("storage_order");
  if (!op.Wants(1)) return {largest};
  const Array first = op.Make(largest.shape, [&](const Terms& stop) {
    return pool.Total(kMin, stop, [&](const Terms& at) {
      const Term is_largest = Equal(x(at), largest(stop)) | !Equal(x(at), x(at));
      return Select(is_largest, Cast(OffsetOf(x.shape, at), Element::kI32),
                    Neutral(kMin, Element::kI32));
    });
  });
  return {largest, op.Make(Element::kI64, first.shape, [&](const Terms& at) {
            if (!is_column_major || x.size() == 0) return first(at);
            Sizes shape = x.shape;
            Terms place = IndicesOf(shape, op.Index(Min(first(at), x.size() - 1), x.size()));
            std::reverse(shape.begin() + 2, shape.end());
            std::reverse(place.begin() + 2, place.end());
            return OffsetOf(shape, place);
          })};
}

Arrays AveragePool(Op& op) {
  Expect(IsReal(op[0].element), Cause::kUnsupported, "it is only supported for reals");
  const Pool pool(op);
  // With no dilation PyTorch settles it, as ONNX Runtime has it.
  Expect(op.opset() < 22 || !op.Flag("count_include_pad") || !pool.HasDilatedOverhang(),
         Cause::kUnsupported,
         "ONNX and ONNX Runtime differ on a dilated window that overhangs the padding; set "
         "ceil_mode or count_include_pad to 0");
  const Array counts = pool.Counts(op.Flag("count_include_pad"));
  const Array sum = pool.Sum(ShareOf(pool.taps()));
  return {pool.Make([&](const Terms& at) {
    return sum(at) / (Cast(counts(at), sum.element) * Like(sum(at), ShareOf(pool.taps())));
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

OperatorTable PoolOperators() {
  return {{"AveragePool", AveragePool},
          {"LRN", Lrn},
          {"LpPool", LpPool},
          {"MaxPool", MaxPoolWithIndices}};
}

}  // namespace tiletune::model
