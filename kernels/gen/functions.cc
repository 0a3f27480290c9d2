#include "kernels/gen/functions.h"

#include <cmath>

#include "common/error.h"
#include "kernels/gen/activations.h"
#include "kernels/gen/elementary.h"

namespace tiletune {
namespace {

using ir::Builder;
using ir::Expr;
using ir::Scalar;

Expr ZeroLike(const Expr& x) { return Splat(0, x.type()); }

Expr Negate(const Expr& x) { return IsReal(x.type().scalar) ? -x : ZeroLike(x) - x; }

Expr Size(const Expr& x) {
  if (IsReal(x.type().scalar)) return Abs(x);
  return IsUnsigned(x.type().scalar) ? x : Max(x, Negate(x));
}

// A divisor of 0 would trap, and so might one of -1.
Expr Divide(Builder& b, const Expr& x, const Expr& divisor) {
  if (IsReal(x.type().scalar)) return x / divisor;
  const Expr one = Splat(1, x.type());
  const Expr is_small = b.Let("is_small", Equal(divisor, ZeroLike(x)) | Equal(Size(divisor), one));
  return Select(is_small, x * divisor, x / Select(is_small, one, divisor));
}

bool MayBeNan(const Expr& x) {
  if (!IsReal(x.type().scalar)) return false;
  const auto* constant = std::get_if<ir::Const>(&x.node());
  return constant == nullptr || std::isnan(std::get<float>(constant->value));
}

Expr Extreme(Expr (*pick)(const Expr&, const Expr&), const Expr& x, const Expr& y) {
  if (!MayBeNan(y)) return pick(x, y);
  return MayBeNan(x) ? Select(Equal(y, y), pick(x, y), y) : pick(y, x);
}

Expr Convert(const Expr& x, Element to) {
  if (to == Element::kBool) return !Equal(x, ZeroLike(x));
  // A narrow integer takes the low bits of a wider one, as it does in the reference.
  const Scalar scalar = ir::ScalarOf(to);
  const bool is_cut_short = IsReal(x.type().scalar) && !IsReal(scalar) && SizeOf(scalar) < 4;
  return Cast(is_cut_short ? Cast(x, Scalar::kI32) : x, scalar);
}

// Clamping comes first, since only small values can be rounded.
Expr Quantise(Builder& b, const Expr& x, const Expr& zero_point, Element to) {
  const Expr zero = b.Let("zero", Cast(zero_point, Scalar::kF32));
  const Expr floored = b.Let("floored", Max(x, Like(x, TraitsOf(to).lowest) - zero));
  const Expr whole = Round(Min(floored, Like(x, TraitsOf(to).highest) - zero));
  return Cast(whole + Cast(zero_point, Scalar::kI32), ir::ScalarOf(to));
}

}  // namespace

ir::Type ValueType(Element element, int lanes) {
  return {element == Element::kBool ? Scalar::kBool : ir::ScalarOf(element), lanes};
}

Expr WriteCall(Builder& b, Signature signature, std::span<const Expr> args) {
  const Expr& x = args.front();
  const Expr& y = args[args.size() / 2];
  const Expr& z = args.back();
  switch (signature.function) {
    case Function::kAdd: return x + y;
    case Function::kSub: return x - y;
    case Function::kMul: return x * y;
    case Function::kMultiplyAdd: return IsReal(signature.result) ? Fma(x, y, z) : x * y + z;
    case Function::kNegate: return Negate(x);
    case Function::kAbs: return Size(x);
    case Function::kDiv: return Divide(b, x, y);
    case Function::kMin: return Extreme(ir::Min, x, y);
    case Function::kMax: return Extreme(ir::Max, x, y);
    case Function::kLess: return x < y;
    case Function::kEqual: return Equal(x, y);
    case Function::kAnd: return x & y;
    case Function::kOr: return x | y;
    case Function::kXor: return x ^ y;
    case Function::kSelect: return Select(x, y, z);
    case Function::kCast: return Convert(x, signature.result);
    case Function::kQuantise: return Quantise(b, x, y, signature.result);
    case Function::kSqrt: return Sqrt(x);
    case Function::kFloor: return Floor(b, x);
    case Function::kRound: return RoundReal(b, x);
    case Function::kExp: return Exp(b, x);
    case Function::kExpm1: return Expm1(b, x);
    case Function::kLog: return Log(b, x);
    case Function::kLog1p: return Log1p(b, x);
    case Function::kPow: return Pow(b, x, y);
    case Function::kErf: return Erf(b, x);
    case Function::kSin: return Sin(b, x);
    case Function::kCos: return Cos(b, x);
    case Function::kAtan: return Atan(b, x);
    case Function::kTanh: return Tanh(b, x);
    case Function::kSigmoid: return Sigmoid(b, x);
    case Function::kGelu: return Gelu(b, x);
  }
  ReportBug("unknown function");
}

}  // namespace tiletune
