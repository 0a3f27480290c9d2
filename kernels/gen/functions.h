// The code for each function that a term can call.
#pragma once

#include <span>

#include "kernels/ir/builder.h"
#include "kernels/map/number.h"

namespace tiletune {

// In registers, where a bool is a condition.
ir::Type ValueType(Element element, int lanes);

// The arguments are variables or constants, all with the same number of lanes.
ir::Expr WriteCall(ir::Builder& b, Signature signature, std::span<const ir::Expr> args);

}  // namespace tiletune
