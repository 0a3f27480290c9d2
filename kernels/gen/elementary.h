// The functions of <cmath> as straight-line vector code, since kernels import nothing. They take
// floats, and are right to a few units in the last place unless they say otherwise.
#pragma once

#include <span>

#include "kernels/ir/builder.h"

namespace tiletune {

Expr Like(const Expr& x, double value);

// The constant term comes first.
Expr Polynomial(std::span<const float> coefficients, const Expr& x);

// These two take doubles as well. Ties go to the even neighbour.
Expr RoundReal(Builder& b, const Expr& x);
Expr Floor(Builder& b, const Expr& x);

// From here down, an exponential is 0: its power of two would be 2^-127.
inline constexpr float kExpFloor = -88;

// e^t is scale * (1 + excess). Kept apart, they give e^t - 1 with no cancellation.
struct Exponential {
  Expr scale;
  Expr excess;
};

// For t <= 88.
Exponential SplitExp(Builder& b, const Expr& t);

Expr Exp(Builder& b, const Expr& x);
// Of a float that is at most 88, in fewer steps.
Expr ExpOfSmall(Builder& b, const Expr& x);
// For t from kSigmoidFloor on, where it is infinite.
inline constexpr float kSigmoidFloor = -88.5;
Expr OnePlusExpOfMinus(Builder& b, const Expr& t);
// e^t times a power of two, for t <= 0. It loses about |t| units in the last place, as t has
// already.
Expr SoftmaxWeight(Builder& b, const Expr& t, float share);
Expr Expm1(Builder& b, const Expr& x);
Expr Log(Builder& b, const Expr& x);
Expr Log1p(Builder& b, const Expr& x);

// Of doubles. It is within 1e-13, so a power that a float holds exactly becomes that float.
Expr Pow(Builder& b, const Expr& base, const Expr& exponent);

// Vulkan lets a quotient or a square root be a few units off, so that 41 / 41 may be less than 1.
// Given such a result, these round it correctly.
Expr RefineQuotient(Builder& b, const Expr& x, const Expr& divisor, const Expr& quotient);
Expr RefineRoot(Builder& b, const Expr& x, const Expr& root);

Expr Sin(Builder& b, const Expr& x);
Expr Cos(Builder& b, const Expr& x);

Expr Atan(Builder& b, const Expr& x);

}  // namespace tiletune
