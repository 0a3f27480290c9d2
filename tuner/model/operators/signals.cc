// Fourier transforms, as matmuls, and the tables that go with them. A complex number is a last axis
// of two reals.
#include <cmath>
#include <numbers>

#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/products.h"

namespace tiletune::model {
namespace {

using std::numbers::pi;

// A longer transform is two shorter ones, if its length has factors.
constexpr int64_t kMaxDirectLength = 512;
constexpr int64_t kMaxPrimeLength = 2048;

// The real or the imaginary part of so many n-ths of a turn. Whole quarters are exact.
double OnCircle(int64_t nths, int64_t n, size_t part) {
  const int64_t quarters =
      ((4 * (nths % n) - static_cast<int64_t>(part) * n) % (4 * n) + 4 * n) % (4 * n);
  if (quarters % (2 * n) == n) return 0;
  return std::cos(pi * static_cast<double>(quarters) / static_cast<double>(2 * n));
}

// From [rows, n, 1 or 2] to the first bins, [rows, bins, 2]. The sign is that of the exponent.
Array Transform(Op& op, const Array& x, int64_t bins, int sign) {
  const auto [rows, n, parts] = std::tuple(x.shape[0], x.shape[1].fixed(), x.shape[2].fixed());
  auto a = static_cast<int64_t>(std::sqrt(n));
  while (n % a != 0) --a;
  if (n <= kMaxDirectLength || a == 1) {
    Expect(n <= kMaxPrimeLength, Cause::kLimit,
           "its length has the prime factor {}, and {} is the most", n, kMaxPrimeLength);
    const Tensor matrix = Tabulate(x.element, {n * parts, bins * 2}, [&](size_t i) {
      const auto row = static_cast<int64_t>(i) / (bins * 2);
      const int64_t nths = sign * (row / parts) * (static_cast<int64_t>(i) / 2 % bins);
      if (row % parts == 0) return OnCircle(nths, n, i % 2);
      return i % 2 == 0 ? -OnCircle(nths, n, 1) : OnCircle(nths, n, 0);
    });
    const Array basis = op.Make(matrix);
    op.graph().KeepExact(basis.id);
    return MatMul(op, {x.As({rows, n * parts})}, {basis}).As({rows, bins, 2});
  }

  // Cooley and Tukey's split: time is b * t1 + t2, and a bin is k1 + a * k2.
  const int64_t b = n / a;
  const Array inner =
      Transform(op, Moved(op, x.As({rows, a, b, parts}), 1, 2).As({rows * b, a, parts}), a, sign)
          .As({rows, b, a, 2});
  const Array twiddle = op.Make(Tabulate(x.element, {b, a, 2}, [&](size_t i) {
    const auto place = static_cast<int64_t>(i / 2);
    return OnCircle(sign * (place / a) * (place % a), n, i % 2);
  }));
  const Array turned = op.Make(inner.shape, [&](const Terms& at) {
    const Term across = inner(With(at, 3, 1 - at[3])) * twiddle(With(at, 3, 1));
    return inner(at) * twiddle(With(at, 3, 0)) + Guarded(at[3], 1, -across, across);
  });
  const Array outer =
      Transform(op, Moved(op, turned, 1, 2).As({rows * a, b, 2}), b, sign).As({rows, a, b, 2});
  return Sliced(op, Moved(op, outer, 1, 2).As({rows, n, 2}), 1, 0, bins);
}

void ExpectSignal(const Array& x, int64_t length) {
  Expect(IsReal(x.element) && x.rank() >= 2 &&
             (x.shape.back().fixed() == 1 || x.shape.back() == 2) && length > 0,
         "its input of shape {} is no signal of {} samples", FormatDims(x.shape), length);
  CheckTableSize(length);
}

// With `onesided`, the half of the spectrum that mirrors the other is left out.
Arrays Dft(Op& op) {
  const Array& x = op[0];
  const int axis =
      ToAxis(op.Has(2) ? op.KnownInt(2) : op.Int("axis", op.opset() < 20 ? 1 : -2), x.rank());
  const bool is_inverse = op.Flag("inverse");
  const bool is_from_half = op.Flag("onesided") && is_inverse;
  const Size given = x.shape[axis];
  const int64_t n = op.Has(1) ? op.KnownInt(1) : (is_from_half ? 2 * (given - 1) : given).fixed();
  ExpectSignal(x, n);
  Expect(axis < x.rank() - 1, "its axis is that of the real and imaginary parts");
  const int last = x.rank() - 2;
  const Array moved = Moved(op, Widened(op, x), axis, last);
  const Array samples = moved.As({ElementCount(Part(moved.shape, 0, last)), given, x.shape.back()});
  const Array whole = op.Make(With(samples.shape, 1, n), [&](const Terms& at) {
    const auto sample = [&](const Term& t) {
      return Guarded(t, given, samples(With(at, 1, t)), 0);
    };
    if (!is_from_half) return sample(at[1]);
    const Term mirrored = sample(n - at[1]);
    return Guarded(at[1], n / 2 + 1, sample(at[1]), Guarded(at[2], 1, mirrored, -mirrored));
  });
  const int64_t bins = op.Flag("onesided") && !is_inverse ? n / 2 + 1 : n;
  const Array spectrum = Transform(op, whole, bins, is_inverse ? 1 : -1);
  const Array y = op.Make(x.element, With(spectrum.shape, 2, is_from_half ? 1 : 2),
                          [&](const Terms& at) { return spectrum(at) / (is_inverse ? n : 1); });
  return {Moved(op, y.As(Joined(Part(moved.shape, 0, last), Part(y.shape, 1))), last, axis)};
}

Arrays Stft(Op& op) {
  // PyTorch leaves out the last axis of a real signal.
  const Array x = op[0].rank() == 2 ? op[0].As(Joined(op[0].shape, {1})) : op[0];
  Expect(x.rank() == 3, "its input of shape {} is no signal", FormatDims(x.shape));
  const int64_t step = op.KnownInt(1);
  const int64_t n = op.Has(3) ? op.KnownInt(3) : (op.Has(2) ? op[2].size() : x.shape[1]).fixed();
  ExpectSignal(x, n);
  Expect(step > 0, "its frames do not advance");
  op.ExpectAtMost(n, x.shape[1],
                  fmt::format("frames of {} do not suit a signal of {}", n, x.shape[1]));
  const Size frames = Max(FloorDiv(x.shape[1] - n, step) + 1, 0);
  const Array framed = op.Make({x.shape[0], frames, n, x.shape[2]}, [&](const Terms& at) {
    const Term sample = x({at[0], at[1] * step + at[2], at[3]});
    return op.Has(2) ? sample * op[2].As({n})({at[2]}) : sample;
  });
  const int64_t bins = op.Flag("onesided", true) ? n / 2 + 1 : n;
  const Array spectrum = Transform(op, framed.As({x.shape[0] * frames, n, x.shape[2]}), bins, -1);
  return {Converted(op, spectrum, x.element).As({x.shape[0], frames, bins, 2})};
}

Arrays Table(Op& op, const Shape& shape, const std::function<double(size_t)>& value_at) {
  CheckTensorShape(shape);
  CheckTableSize(ElementCount(shape));
  return {Converted(op, op.Make(Tabulate(Element::kF64, shape, value_at)),
                    ElementFor(op.Int("output_datatype", 1)))};
}

// a - b cos(t) + c cos(2t), over one turn.
Arrays CosineWindow(Op& op, double a, double b, double c = 0) {
  const int64_t size = op.KnownInt(0);
  const auto period = static_cast<double>(op.Flag("periodic", true) ? size : size - 1);
  return Table(op, {size}, [&](size_t i) {
    const double angle = 2 * pi * static_cast<double>(i) / period;
    return a - b * std::cos(angle) + c * std::cos(2 * angle);
  });
}

Arrays HammingWindow(Op& op) {
  if (op.opset() < 29) return CosineWindow(op, 25. / 46, 21. / 46);
  return CosineWindow(op, op.Real("alpha", 0.54F), op.Real("beta", 0.46F));
}

// Triangles whose corners are whole bins. ONNX spaces them as if there were one more.
Arrays MelWeightMatrix(Op& op) {
  const int64_t bands = op.KnownInt(0);
  const int64_t n = op.KnownInt(1);
  const auto rate = static_cast<double>(op.KnownInt(2));
  const auto mel = [&](size_t input) {
    Expect(op[input].size() == 1, "an edge is not one number");
    const double hertz = op.Known(input).At(0);
    Expect(hertz >= 0 && hertz <= rate / 2 && n > 0, "an edge is outside the spectrum");
    return std::log1p(hertz / 700);
  };
  const double low = mel(3);
  const double step = (mel(4) - low) / (static_cast<double>(bands) + 2);
  const auto corner = [&](size_t i) {
    return std::floor((static_cast<double>(n) + 1) * 700 *
                      std::expm1(low + step * static_cast<double>(i)) / rate);
  };
  return Table(op, {n / 2 + 1, bands}, [&](size_t i) {
    const size_t band = i % bands;
    const size_t row = i / bands;
    const auto bin = static_cast<double>(row);
    const double top = corner(band + 1);
    if (bin == top) return 1.0;
    const double foot = corner(bin < top ? band : band + 2);
    return foot == top ? 0 : std::max((bin - foot) / (top - foot), 0.0);
  });
}

}  // namespace

OperatorTable SignalOperators() {
  return {{"BlackmanWindow", [](Op& op) { return CosineWindow(op, 0.42, 0.5, 0.08); }},
          {"DFT", Dft},
          {"HammingWindow", HammingWindow},
          {"HannWindow", [](Op& op) { return CosineWindow(op, 0.5, 0.5); }},
          {"MelWeightMatrix", MelWeightMatrix},
          {"STFT", Stft}};
}

}  // namespace tiletune::model
