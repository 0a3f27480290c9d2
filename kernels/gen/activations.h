// Smooth activations as straight-line vector code, within the bounds in
// kernels/ops/epilogue.h. NaN gives NaN, and an infinity gives the function's limit.
#pragma once

#include "kernels/ir/builder.h"

namespace tiletune {

// x P(X <= x) for a standard normal X: the erf form, and not the tanh approximation.
ir::Expr Gelu(ir::Builder& b, const ir::Expr& x);
ir::Expr Erf(ir::Builder& b, const ir::Expr& x);
ir::Expr Silu(ir::Builder& b, const ir::Expr& x);
ir::Expr Sigmoid(ir::Builder& b, const ir::Expr& x);
ir::Expr Tanh(ir::Builder& b, const ir::Expr& x);

}  // namespace tiletune
