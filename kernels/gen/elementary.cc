#include "kernels/gen/elementary.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace tiletune {
namespace {

using ir::Builder;
using ir::Expr;
using ir::Scalar;
using std::numbers::pi;

// A minimax fit of (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
constexpr std::array kExpRemainder = {0.49999997F, 0.166665435F, 0.0416672006F, 0.00836654101F,
                                      0.0013882526F};

// Taylor series, as f(x) / x in powers of x^2.
constexpr std::array kAtanhSeries = {1.F, 1.F / 3, 1.F / 5, 1.F / 7, 1.F / 9};
constexpr std::array kAtanSeries = {1.F,       -1.F / 3, 1.F / 5,   -1.F / 7, 1.F / 9,
                                    -1.F / 11, 1.F / 13, -1.F / 15, 1.F / 17};
constexpr std::array kSinSeries = {1.F,          -1.F / 6,          1.F / 120,         -1.F / 5040,
                                   1.F / 362880, -1.F / 39916800.F, 1.F / 6227020800.F};

// The first part of ln(2) is short enough for its product with an exponent to be exact.
constexpr float kLn2High = 0x1.62e4p-1;
constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

Expr OddSeries(Builder& b, std::span<const float> coefficients, const Expr& x) {
  return x * Polynomial(coefficients, b.Let("square", x * x));
}

// For a `size` that is not negative.
Expr WithSignOf(const Expr& x, const Expr& size) {
  const Scalar bits = x.type().scalar == Scalar::kF64 ? Scalar::kI64 : Scalar::kI32;
  const Expr sign = Bitcast(x, bits) & Bitcast(Like(x, -0.0), bits);
  return Bitcast(Bitcast(size, bits) | sign, x.type().scalar);
}

// 1 for an odd whole number, and 0 for an even one.
Expr Parity(Builder& b, const Expr& n) {
  return Abs(n - RoundReal(b, b.Let("half", n * Like(n, 0.5))) * Like(n, 2));
}

// The largest exponentials have a power of two that no float holds, so e is taken out of them.
std::pair<Exponential, Expr> SplitAnyExp(Builder& b, const Expr& x) {
  const Expr is_huge = b.Let("is_huge", Like(x, 88) < x);
  return {SplitExp(b, Select(is_huge, Min(x, Like(x, 89)) - Like(x, 1), x)),
          Select(is_huge, Like(x, std::numbers::e), Like(x, 1))};
}

// Half turns are taken off in doubles, since nearly all of a large angle cancels.
Expr SinFrom(Builder& b, const Expr& x, double phase) {
  const Expr wide = Cast(x, Scalar::kF64);
  const Expr angle = b.Let("angle", wide + Like(wide, phase));
  const Expr turns = RoundReal(b, b.Let("turns", angle * Like(angle, 1 / pi)));
  const Expr rest = b.Let("rest", Fma(turns, Like(angle, -pi), angle));
  const Expr sign = Fma(Parity(b, turns), Like(angle, -2), Like(angle, 1));
  return OddSeries(b, kSinSeries, b.Let("r", Cast(rest * sign, Scalar::kF32)));
}

}  // namespace

Expr Like(const Expr& x, double value) { return SplatReal(value, x.type()); }

Expr Polynomial(std::span<const float> coefficients, const Expr& x) {
  const Expr constant = Like(x, coefficients.front());
  return coefficients.size() == 1 ? constant
                                  : Fma(Polynomial(coefficients.subspan(1), x), x, constant);
}

// From `whole` on there are no bits for a fraction, so adding it rounds.
Expr RoundReal(Builder& b, const Expr& x) {
  const Expr whole = Like(x, x.type().scalar == Scalar::kF64 ? 0x1p52 : 0x1p23);
  const Expr size = b.Let("size", Abs(x));
  return b.Let("rounded", Select(size < whole, WithSignOf(x, size + whole - whole), x));
}

Expr Floor(Builder& b, const Expr& x) {
  const Expr nearest = RoundReal(b, x);
  return Select(x < nearest, nearest - Like(x, 1), nearest);
}

Exponential SplitExp(Builder& b, const Expr& t) {
  // Adding this leaves no bits for a fraction, and so rounds.
  constexpr float kRounder = 0x1.8p23;
  const Expr x = b.Let("t", Max(t, Like(t, kExpFloor)));
  const Expr n = b.Let(
      "n", Fma(x, Like(x, std::numbers::log2e_v<float>), Like(x, kRounder)) - Like(x, kRounder));
  const Expr r = b.Let("r", Fma(n, Like(x, -kLn2Low), Fma(n, Like(x, -kLn2High), x)));
  return {b.Let("scale", PowerOfTwo(n)),
          b.Let("excess", Fma(Polynomial(kExpRemainder, r), r * r, r))};
}

Expr Exp(Builder& b, const Expr& x) {
  const auto [e, gain] = SplitAnyExp(b, x);
  return Fma(e.scale, e.excess, e.scale) * gain;
}

Expr Expm1(Builder& b, const Expr& x) {
  const auto [e, gain] = SplitAnyExp(b, x);
  return Fma(e.scale, e.excess, e.scale - Like(x, 1)) * gain;
}

// x is 2^n m, with m within a factor of sqrt(2) of 1, and ln(m) is 2 atanh((m - 1) / (m + 1)).
Expr Log(Builder& b, const Expr& x) {
  const ir::Type words{Scalar::kI32, x.type().lanes};
  const Expr one = Like(x, 1);
  const Expr is_denormal = b.Let("is_denormal", x < Like(x, std::numeric_limits<float>::min()));
  const Expr bits =
      b.Let("bits", Bitcast(Select(is_denormal, x * Like(x, 0x1p23), x), Scalar::kI32));
  const Expr least = Splat(std::bit_cast<int32_t>(1 / std::numbers::sqrt2_v<float>), words);
  const Expr exponent = b.Let("exponent", (bits - least) & Splat(-(1 << 23), words));
  const Expr m = b.Let("m", Bitcast(bits - exponent, Scalar::kF32));
  const Expr n = b.Let("n", Fma(Cast(exponent, Scalar::kF32), Like(x, 0x1p-23),
                                Select(is_denormal, Like(x, -23), Like(x, 0))));
  const Expr half = OddSeries(b, kAtanhSeries, b.Let("s", (m - one) / (m + one)));
  const Expr log = Fma(n, Like(x, kLn2High), Fma(half, Like(x, 2), n * Like(x, kLn2Low)));
  return Select(Like(x, 0) < x, Select(x < Like(x, HUGE_VAL), log, x),
                Select(Equal(x, Like(x, 0)), Like(x, -HUGE_VAL), Like(x, NAN)));
}

// The quotient makes up for what rounding the sum has lost.
Expr Log1p(Builder& b, const Expr& x) {
  const Expr sum = b.Let("sum", x + Like(x, 1));
  const Expr is_own_log = Equal(sum, Like(x, 1)) | Equal(x, Like(x, HUGE_VAL));
  return Select(is_own_log, x, Log(b, sum) * (x / (sum - Like(x, 1))));
}

Expr Pow(Builder& b, const Expr& base, const Expr& exponent) {
  const Expr one = Like(base, 1);
  const Expr size = b.Let("size", Abs(base));
  const Expr log = b.Let("log", Log(b, size) * exponent);
  const Expr power =
      b.Let("power", Select(Equal(size, one) | Equal(exponent, Like(base, 0)), one, Exp(b, log)));
  const Expr is_negative = (base < Like(base, 0)) & (Like(base, -HUGE_VAL) < base);
  const Expr has_no_root = is_negative & !Equal(RoundReal(b, exponent), exponent);
  return Select(has_no_root, Like(base, NAN),
                Select(Equal(Parity(b, exponent), one), WithSignOf(base, power), power));
}

Expr Sin(Builder& b, const Expr& x) { return SinFrom(b, x, 0); }
Expr Cos(Builder& b, const Expr& x) { return SinFrom(b, x, pi / 2); }

// The angle is counted from the nearest of 0, 45 and 90 degrees.
Expr Atan(Builder& b, const Expr& x) {
  const Expr one = Like(x, 1);
  const Expr size = b.Let("size", Abs(x));
  const auto by_angle = [&](const Expr& flat, const Expr& diagonal, const Expr& steep) {
    return Select(size < Like(x, std::numbers::sqrt2 - 1), flat,
                  Select(size < Like(x, std::numbers::sqrt2 + 1), diagonal, steep));
  };
  const Expr slope =
      b.Let("slope", by_angle(size, size - one, -one) / by_angle(one, size + one, size));
  return WithSignOf(
      x, by_angle(Like(x, 0), Like(x, pi / 4), Like(x, pi / 2)) + OddSeries(b, kAtanSeries, slope));
}

}  // namespace tiletune
