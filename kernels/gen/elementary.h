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

// Of doubles. It is within 1e-13, so a power that a float holds exactly becomes that float.
ir::Expr Pow(ir::Builder& b, const ir::Expr& base, const ir::Expr& exponent);

// Vulkan lets a quotient or a square root be a few units off, so that 41 / 41 may be less than 1.
// Given such a result, these round it correctly.
ir::Expr RefineQuotient(ir::Builder& b, const ir::Expr& x, const ir::Expr& divisor,
                        const ir::Expr& quotient);
ir::Expr RefineRoot(ir::Builder& b, const ir::Expr& x, const ir::Expr& root);

ir::Expr Sin(ir::Builder& b, const ir::Expr& x);
ir::Expr Cos(ir::Builder& b, const ir::Expr& x);

ir::Expr Atan(ir::Builder& b, const ir::Expr& x);

}  // namespace tiletune
