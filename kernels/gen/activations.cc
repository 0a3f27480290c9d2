#include "kernels/gen/activations.h"

#include <array>
#include <numbers>

#include "kernels/gen/elementary.h"

namespace tiletune {
namespace {

// A minimax fit, weighted by its effect on the result, of
// P(X > a)^(1/8) for a in [0, kGeluReach]. The eighth root flattens the tail enough for a
// polynomial, and three squarings cost less than an exponential or a division.
constexpr std::array kTailRoot = {0.917004168F,     -0.0914630815F, -0.0318936519F,
                                  -0.0007544377F,   0.00160247798F, -2.89608088e-05F,
                                  -3.78722325e-05F, 3.40950714e-06F};
constexpr float kGeluReach = 5.5;

// erf(x) / x in powers of x^2, but for a factor. Near 0 the tail would cancel.
constexpr std::array kErfSeries = {1.F,       -1.F / 3,    1.F / 10,   -1.F / 42,
                                   1.F / 216, -1.F / 1320, 1.F / 9360, -1.F / 75600};
constexpr float kErfSeriesReach = 0.85F;

Expr UpperTail(Builder& b, const Expr& a) {
  Expr tail = b.Let("tail", Polynomial(kTailRoot, a));
  for (int squaring = 0; squaring < 3; ++squaring) tail = b.Let("tail", tail * tail);
  return tail;
}

}  // namespace

// By symmetry it is relu(x) - |x| P(X > |x|).
Expr Gelu(Builder& b, const Expr& x) {
  const Expr size = b.Let("size", Abs(x));
  const Expr a = b.Let("a", Select(size < Like(x, kGeluReach), size, Like(x, 0)));
  return Fma(-a, UpperTail(b, a), Max(x, Like(x, 0)));
}

Expr Erf(Builder& b, const Expr& x) {
  const Expr a = b.Let("a", Min(Abs(x) * Like(x, std::numbers::sqrt2), Like(x, kGeluReach)));
  const Expr size = b.Let("size", Select(Equal(a, Like(x, kGeluReach)), Like(x, 1),
                                         Fma(UpperTail(b, a), Like(x, -2), Like(x, 1))));
  const Expr series =
      Polynomial(kErfSeries, b.Let("square", x * x)) * Like(x, 2 * std::numbers::inv_sqrtpi);
  return Select(Abs(x) < Like(x, kErfSeriesReach), x * series, Select(x < Like(x, 0), -size, size));
}

Expr Silu(Builder& b, const Expr& x) {
  const Expr floored = b.Let("floored", Max(x, Like(x, kSigmoidFloor)));
  return floored / OnePlusExpOfMinus(b, floored);
}

Expr Sigmoid(Builder& b, const Expr& x) {
  return Like(x, 1) / OnePlusExpOfMinus(b, b.Let("floored", Max(x, Like(x, kSigmoidFloor))));
}

Expr Tanh(Builder& b, const Expr& x) {
  const auto [scale, excess] = SplitExp(b, Abs(x) * Like(x, -2));
  const Expr less_one = b.Let("less_one", Fma(scale, excess, scale - Like(x, 1)));
  return Select(x < Like(x, 0), less_one, Abs(less_one)) / (less_one + Like(x, 2));
}

}  // namespace tiletune
