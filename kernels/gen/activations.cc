#include "kernels/gen/activations.h"

#include <array>
#include <numbers>
#include <span>

namespace tiletune {
namespace {

using ir::Builder;
using ir::Expr;

// Both are minimax fits, weighted by their effect on the result, with the constant term first.

// P(X > a)^(1/8) for a in [0, kGeluReach]. The eighth root flattens the tail enough for a
// polynomial, and three squarings cost less than an exponential or a division.
constexpr std::array kTailRoot = {0.917004168F,     -0.0914630815F, -0.0318936519F,
                                  -0.0007544377F,   0.00160247798F, -2.89608088e-05F,
                                  -3.78722325e-05F, 3.40950714e-06F};
constexpr float kGeluReach = 5.5;

// (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
constexpr std::array kExpRemainder = {0.49999997F, 0.166665435F, 0.0416672006F, 0.00836654101F,
                                      0.0013882526F};

// Here the power of two is 2^-127, which becomes 0.
constexpr float kExpFloor = -88;

Expr Like(const Expr& x, float value) { return ir::Splat(value, x.type().lanes); }

Expr Polynomial(std::span<const float> coefficients, const Expr& x) {
  const Expr constant = Like(x, coefficients.front());
  return coefficients.size() == 1 ? constant
                                  : Fma(Polynomial(coefficients.subspan(1), x), x, constant);
}

// e^t is scale * (1 + excess). Kept apart, they give e^t - 1 with no cancellation.
struct Exponential {
  Expr scale;
  Expr excess;
};

// For t <= 0.
Exponential Exp(Builder& b, const Expr& exponent) {
  // Adding this leaves no bits for a fraction, and so rounds.
  constexpr float kRounder = 0x1.8p23;
  // The first part of ln(2) is short enough for its product with n to be exact.
  constexpr float kLn2High = 0x1.62e4p-1;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

  const Expr t = b.Let("t", Max(exponent, Like(exponent, kExpFloor)));
  const Expr n = b.Let(
      "n", Fma(t, Like(t, std::numbers::log2e_v<float>), Like(t, kRounder)) - Like(t, kRounder));
  const Expr r = b.Let("r", Fma(n, Like(t, -kLn2Low), Fma(n, Like(t, -kLn2High), t)));
  return {b.Let("scale", PowerOfTwo(n)),
          b.Let("excess", Fma(Polynomial(kExpRemainder, r), r * r, r))};
}

}  // namespace

// By symmetry it is relu(x) - |x| P(X > |x|).
Expr Gelu(Builder& b, const Expr& x) {
  const Expr size = b.Let("size", Abs(x));
  const Expr a = b.Let("a", Select(size < Like(x, kGeluReach), size, Like(x, 0)));
  Expr tail = b.Let("tail", Polynomial(kTailRoot, a));
  for (int squaring = 0; squaring < 3; ++squaring) tail = b.Let("tail", tail * tail);
  return Fma(-a, tail, Max(x, Like(x, 0)));
}

// The floor keeps an infinity from meeting a zero.
Expr Silu(Builder& b, const Expr& x) { return Max(x, Like(x, kExpFloor)) * Sigmoid(b, x); }

Expr Sigmoid(Builder& b, const Expr& x) {
  const auto [scale, excess] = Exp(b, -Abs(x));
  const Expr e = b.Let("e", Fma(scale, excess, scale));
  return Select(x < Like(x, 0), e, Like(x, 1)) / (e + Like(x, 1));
}

Expr Tanh(Builder& b, const Expr& x) {
  const auto [scale, excess] = Exp(b, Abs(x) * Like(x, -2));
  const Expr less_one = b.Let("less_one", Fma(scale, excess, scale - Like(x, 1)));
  return Select(x < Like(x, 0), less_one, Abs(less_one)) / (less_one + Like(x, 2));
}

}  // namespace tiletune
