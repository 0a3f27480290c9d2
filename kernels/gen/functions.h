// The code for each function that a term can call.
#pragma once

#include <span>

#include "kernels/ir/builder.h"
#include "kernels/map/term.h"

namespace tiletune {

// In registers, where a bool is a condition.
ir::Type ValueType(Element element, int lanes);

// The arguments are variables or constants, all with the same number of lanes.
Expr WriteCall(Builder& b, Signature signature, std::span<const Expr> args);

// In a shader every index is clamped to its tensor, so that any term may be evaluated anywhere:
// that spares it branches. Its vectors are whole and aligned, and it cannot end a run.
enum class Dialect : uint8_t { kCpu, kShader };

// The same for a Call, which a shader must make as exact as a CPU does.
Expr WriteCall(Builder& b, const Term& call, std::span<const Expr> args, Dialect dialect);

Expr WriteLiteral(const Term& literal, int lanes);

// Function::kQuantise, as int32s. The zero point may be a scalar.
Expr Quantise(Builder& b, const Expr& x, const Expr& zero_point, Element to);

// A phrase about "it", unless a shader can have this one part of a term.
std::optional<std::string> WhyNotInShader(const Term& part);

}  // namespace tiletune
