#include "kernels/gen/elementary.h"

#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <vector>

namespace tiletune {
namespace {

using ir::Scalar;
using std::numbers::pi;

// A minimax fit of (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
constexpr std::array kExpRemainder = {0.49999997F, 0.166665435F, 0.0416672006F, 0.00836654101F,
                                      0.0013882526F};

// Minimax fits of 2^r for |r| <= 1 / 2, and of e^-r for |r| <= ln(2) / 2.
constexpr std::array kPowerOfTwo = {1.F,           0.693147004F,   0.240222424F,
                                    0.0555073358F, 0.00967151299F, 0.00132647273F};
constexpr std::array kExpOfMinus = {1.F,           -0.999999702F, 0.499991506F,
                                    -0.166676357F, 0.0418979302F, -0.00829031505F};

// Taylor series, as f(x) / x in powers of x^2.
constexpr std::array kAtanhSeries = {1.F, 1.F / 3, 1.F / 5, 1.F / 7, 1.F / 9};
constexpr std::array kAtanSeries = {1.F,       -1.F / 3, 1.F / 5,   -1.F / 7, 1.F / 9,
                                    -1.F / 11, 1.F / 13, -1.F / 15, 1.F / 17};

// 1 / pi, in parts of 28 bits, so that a double holds the product of one with any float.
constexpr std::array kInversePi = {0x517cc1bp-28,  0x727220ap-56,  0x94fe13ap-84, 0xbe8fa9ap-112,
                                   0x6ee06dbp-140, 0x14acc9ep-168, 0x21c820fp-196};

// The first part of ln(2) is short enough for its product with an exponent to be exact.
constexpr float kLn2High = 0x1.62e4p-1;
constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

// The whole n that is nearest to x times the factor, and 2^n. That is 0 for -127, and infinite for
// 128. The sum has no bits left for a fraction, and has the biased exponent in its lowest.
std::pair<Expr, Expr> NearestPower(Builder& b, const Expr& x, double factor) {
  const Expr rounder = Like(x, 0x1.8p23 + 127);
  const Expr sum = b.Let("sum", Fma(x, Like(x, factor), rounder));
  const Expr n = b.Let("n", sum - rounder);
  return {n, b.Let("scale", Bitcast(Bitcast(sum, Scalar::kI32) << 23, Scalar::kF32))};
}

Expr OddSeries(Builder& b, std::span<const float> coefficients, const Expr& x) {
  return x * Polynomial(coefficients, b.Let("square", x * x));
}

// The first terms of a series in doubles, given the ratio of each to the one before it.
Expr Series(int terms, const Expr& x, const std::function<double(double n)>& ratio) {
  std::vector<double> coefficients = {1};
  for (int n = 1; n < terms; ++n) coefficients.push_back(coefficients.back() * ratio(n));
  Expr sum = Like(x, coefficients.back());
  for (int n = terms - 2; n >= 0; --n) sum = Fma(sum, x, Like(x, coefficients[n]));
  return sum;
}

// For a `size` that is not negative.
Expr WithSignOf(const Expr& x, const Expr& size) {
  const Scalar bits = x.type().scalar == Scalar::kF64 ? Scalar::kI64 : Scalar::kI32;
  const Expr sign = Bitcast(x, bits) & Bitcast(Like(x, -0.0), bits);
  return Bitcast(Bitcast(size, bits) | sign, x.type().scalar);
}

// From -1 to 1.
Expr ModuloTwo(Builder& b, const Expr& x) {
  return x - RoundReal(b, b.Let("half", x * Like(x, 0.5))) * Like(x, 2);
}

// 1 for an odd whole number, and 0 for an even one.
Expr Parity(Builder& b, const Expr& n) { return Abs(ModuloTwo(b, n)); }

// The largest exponentials have a power of two that no float holds, so e is taken out of them.
std::pair<Exponential, Expr> SplitAnyExp(Builder& b, const Expr& x) {
  const Expr is_huge = b.Let("is_huge", Like(x, 88) < x);
  return {SplitExp(b, Select(is_huge, Min(x, Like(x, 89)) - Like(x, 1), x)),
          Select(is_huge, Like(x, std::numbers::e), Like(x, 1))};
}

// Of x plus so many half turns. In doubles, so that the peaks are exactly 1. Nearly all of a large
// angle is whole turns, which are taken off each exact part of x / pi.
Expr SinFrom(Builder& b, const Expr& x, double phase) {
  const Expr angle = b.Let("angle", Cast(x, Scalar::kF64));
  Expr half_turns = Like(angle, phase);
  for (const double part : kInversePi)
    half_turns =
        b.Let("half_turns", half_turns + ModuloTwo(b, b.Let("part", angle * Like(angle, part))));
  const Expr whole = RoundReal(b, half_turns);
  const Expr rest = b.Let("rest", (half_turns - whole) * Like(angle, pi));
  const Expr sign = Fma(Parity(b, whole), Like(angle, -2), Like(angle, 1));
  const Expr series =
      Series(8, b.Let("square", rest * rest), [](double n) { return -1 / (2 * n * (2 * n + 1)); });
  return Cast(rest * sign * series, Scalar::kF32);
}

// Of a double that is not negative or denormal, in the way of Log.
Expr Log2OfDouble(Builder& b, const Expr& x) {
  const ir::Type words{Scalar::kI64, x.type().lanes};
  const Expr one = Like(x, 1);
  const Expr bits = b.Let("bits", Bitcast(x, Scalar::kI64));
  const Expr least = ir::SplatInteger(std::bit_cast<int64_t>(1 / std::numbers::sqrt2), words);
  const Expr exponent =
      b.Let("exponent", (bits - least) & ir::SplatInteger(-(int64_t{1} << 52), words));
  const Expr m = b.Let("m", Bitcast(bits - exponent, Scalar::kF64));
  const Expr s = b.Let("s", (m - one) / (m + one));
  const Expr atanh =
      s * Series(10, b.Let("square", s * s), [](double n) { return (2 * n - 1) / (2 * n + 1); });
  const Expr log =
      Fma(atanh, Like(x, 2 * std::numbers::log2e), Cast(exponent, Scalar::kF64) * Like(x, 0x1p-52));
  return Select(Equal(x, Like(x, 0)), Like(x, -HUGE_VAL), Select(x < Like(x, HUGE_VAL), log, x));
}

// It stays within the normal doubles, which reach far enough to become a float's 0 and infinity.
Expr Exp2OfDouble(Builder& b, const Expr& x) {
  const Expr t = b.Let("t", Min(Max(x, Like(x, -1022)), Like(x, 1023)));
  const Expr n = RoundReal(b, t);
  const Expr r = b.Let("r", (t - n) * Like(x, std::numbers::ln2));
  const Expr scale =
      Bitcast(Cast((n + Like(x, 1023)) * Like(x, 0x1p52), Scalar::kI64), Scalar::kF64);
  return Series(13, r, [](double k) { return 1 / k; }) * scale;
}

// As the square of its root, it overflows and underflows where it should.
Expr ExpOfDouble(Builder& b, const Expr& x) {
  const Expr root = b.Let("root", Exp2OfDouble(b, x * Like(x, std::numbers::log2e / 2)));
  return root * root;
}

Expr LogOfDouble(Builder& b, const Expr& x) {
  const Expr is_denormal = b.Let("is_denormal", x < Like(x, std::numeric_limits<double>::min()));
  const Expr normal = b.Let("normal", Select(is_denormal, x * Like(x, 0x1p52), x));
  const Expr log2 = Log2OfDouble(b, normal) - Select(is_denormal, Like(x, 52), Like(x, 0));
  return Select(x < Like(x, 0), Like(x, NAN), log2 * Like(x, std::numbers::ln2));
}

// x - y z, for floats where that is small. With 12 bits in each factor, no product is rounded.
Expr Residual(Builder& b, const Expr& x, const Expr& y, const Expr& z) {
  const auto split = [&](const Expr& value) {
    const Expr mask = ir::Splat(-(1 << 12), {Scalar::kI32, value.type().lanes});
    const Expr high = b.Let("high", Bitcast(Bitcast(value, Scalar::kI32) & mask, Scalar::kF32));
    return std::pair(high, b.Let("low", value - high));
  };
  const auto [y_high, y_low] = split(y);
  const auto [z_high, z_low] = split(z);
  return b.Let("residual", x - y_high * z_high - y_high * z_low - y_low * z_high - y_low * z_low);
}

// A step of Newton's method towards result * factor = x, where nothing in it underflows.
Expr Refine(Builder& b, const Expr& x, const Expr& result, const Expr& factor, const Expr& slope) {
  const Expr residual = Residual(b, x, result, factor);
  const Expr least = Like(x, 0x1p-60);
  const Expr is_safe =
      (least < Abs(x)) & (least < Abs(result)) & (least < Abs(factor)) & (Abs(residual) < Abs(x));
  return Select(is_safe, result + residual / slope, result);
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
  const Expr x = b.Let("t", Max(t, Like(t, kExpFloor)));
  const auto [n, scale] = NearestPower(b, x, std::numbers::log2e);
  const Expr r = b.Let("r", Fma(n, Like(x, -kLn2Low), Fma(n, Like(x, -kLn2High), x)));
  return {scale, b.Let("excess", Fma(Polynomial(kExpRemainder, r), r * r, r))};
}

Expr OnePlusExpOfMinus(Builder& b, const Expr& t) {
  const Expr x = b.Let("t", Min(t, Like(t, -kExpFloor)));
  const auto [n, scale] = NearestPower(b, x, -std::numbers::log2e);
  const Expr r = b.Let("r", Fma(n, Like(x, kLn2Low), Fma(n, Like(x, kLn2High), x)));
  return Fma(scale, Polynomial(kExpOfMinus, r), Like(x, 1));
}

Expr SoftmaxWeight(Builder& b, const Expr& t, float share) {
  const Expr x = b.Let("t", Max(t, Like(t, kExpFloor)));
  const auto [n, scale] = NearestPower(b, x, std::numbers::log2e);
  std::array coefficients = kPowerOfTwo;
  for (float& coefficient : coefficients) coefficient *= share;
  return scale * Polynomial(coefficients, b.Let("r", Fma(x, Like(x, std::numbers::log2e), -n)));
}

Expr Exp(Builder& b, const Expr& x) {
  if (x.type().scalar == Scalar::kF64) return ExpOfDouble(b, x);
  const auto [e, gain] = SplitAnyExp(b, x);
  return Fma(e.scale, e.excess, e.scale) * gain;
}

Expr ExpOfSmall(Builder& b, const Expr& x) {
  const Exponential e = SplitExp(b, x);
  return Fma(e.scale, e.excess, e.scale);
}

Expr Expm1(Builder& b, const Expr& x) {
  if (x.type().scalar == Scalar::kF64) {
    const Expr series = x * Series(14, x, [](double n) { return 1 / (n + 1); });
    return Select(Abs(x) < Like(x, 0.5), series, ExpOfDouble(b, x) - Like(x, 1));
  }
  const auto [e, gain] = SplitAnyExp(b, x);
  return Fma(e.scale, e.excess, e.scale - Like(x, 1)) * gain;
}

// x is 2^n m, with m within a factor of sqrt(2) of 1, and ln(m) is 2 atanh((m - 1) / (m + 1)).
Expr Log(Builder& b, const Expr& x) {
  if (x.type().scalar == Scalar::kF64) return LogOfDouble(b, x);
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
  const Expr log = b.Let("log", Log2OfDouble(b, size) * exponent);
  const Expr power = b.Let("power", Select(Equal(size, one) | Equal(exponent, Like(base, 0)), one,
                                           Exp2OfDouble(b, log)));
  const Expr is_negative = (base < Like(base, 0)) & (Like(base, -HUGE_VAL) < base);
  const Expr has_no_root = is_negative & !Equal(RoundReal(b, exponent), exponent);
  return Select(has_no_root, Like(base, NAN),
                Select(Equal(Parity(b, exponent), one), WithSignOf(base, power), power));
}

Expr RefineQuotient(Builder& b, const Expr& x, const Expr& divisor, const Expr& quotient) {
  return Refine(b, x, quotient, divisor, divisor);
}

Expr RefineRoot(Builder& b, const Expr& x, const Expr& root) {
  return Refine(b, x, root, root, root + root);
}

Expr Sin(Builder& b, const Expr& x) { return SinFrom(b, x, 0); }
Expr Cos(Builder& b, const Expr& x) { return SinFrom(b, x, 0.5); }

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
