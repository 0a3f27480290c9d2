// Smooth activations as straight-line vector code, within the bounds in
// kernels/ops/epilogue.h. NaN gives NaN, and an infinity gives the function's limit.
#pragma once

#include "kernels/ir/builder.h"

namespace tiletune {

// x P(X <= x) for a standard normal X: the erf form, and not the tanh approximation.
Expr Gelu(Builder& b, const Expr& x);
Expr Erf(Builder& b, const Expr& x);
Expr Silu(Builder& b, const Expr& x);
Expr Sigmoid(Builder& b, const Expr& x);
Expr Tanh(Builder& b, const Expr& x);

}  // namespace tiletune
