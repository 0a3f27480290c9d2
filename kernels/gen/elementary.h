// The functions of <cmath> as straight-line vector code, since kernels import nothing. They take
// floats, and are right to a few units in the last place unless they say otherwise.
#pragma once

#include <span>

#include "kernels/ir/builder.h"

namespace tiletune {

ir::Expr Like(const ir::Expr& x, double value);

// The constant term comes first.
ir::Expr Polynomial(std::span<const float> coefficients, const ir::Expr& x);

// These two take doubles as well. Ties go to the even neighbour.
ir::Expr RoundReal(ir::Builder& b, const ir::Expr& x);
ir::Expr Floor(ir::Builder& b, const ir::Expr& x);

// From here down, an exponential is 0: its power of two would be 2^-127.
inline constexpr float kExpFloor = -88;

// e^t is scale * (1 + excess). Kept apart, they give e^t - 1 with no cancellation.
struct Exponential {
  ir::Expr scale;
  ir::Expr excess;
};

// For t <= 88.
Exponential SplitExp(ir::Builder& b, const ir::Expr& t);

ir::Expr Exp(ir::Builder& b, const ir::Expr& x);
ir::Expr Expm1(ir::Builder& b, const ir::Expr& x);
ir::Expr Log(ir::Builder& b, const ir::Expr& x);
ir::Expr Log1p(ir::Builder& b, const ir::Expr& x);

// Its error grows with the result's logarithm, to 1e-5 of the result at the ends of the range.
ir::Expr Pow(ir::Builder& b, const ir::Expr& base, const ir::Expr& exponent);

// Beyond 1e9, where floats are 64 apart, these lose their accuracy.
ir::Expr Sin(ir::Builder& b, const ir::Expr& x);
ir::Expr Cos(ir::Builder& b, const ir::Expr& x);

ir::Expr Atan(ir::Builder& b, const ir::Expr& x);

}  // namespace tiletune
