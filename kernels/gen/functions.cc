#include "kernels/gen/functions.h"

#include <cmath>

#include "common/error.h"
#include "kernels/gen/activations.h"
#include "kernels/gen/elementary.h"
#include "kernels/map/formula.h"

namespace tiletune {
namespace {

using ir::Scalar;

Expr ZeroLike(const Expr& x) { return Splat(0, x.type()); }

Expr Negate(const Expr& x) { return IsReal(x.type().scalar) ? -x : ZeroLike(x) - x; }

Expr Magnitude(const Expr& x) {
  if (IsReal(x.type().scalar)) return Abs(x);
  return IsUnsigned(x.type().scalar) ? x : Max(x, Negate(x));
}

// A divisor of 0 would trap, and so might one of -1.
Expr Divide(Builder& b, const Expr& x, const Expr& divisor) {
  if (IsReal(x.type().scalar)) return x / divisor;
  const Expr one = Splat(1, x.type());
  const Expr is_small =
      b.Let("is_small", Equal(divisor, ZeroLike(x)) | Equal(Magnitude(divisor), one));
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
    case Function::kAbs: return Magnitude(x);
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
    case Function::kQuantise:
      return Cast(Quantise(b, x, y, signature.result), ir::ScalarOf(signature.result));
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
    case Function::kSilu: return Silu(b, x);
    case Function::kGelu: return Gelu(b, x);
  }
  ReportBug("unknown function");
}

Expr WriteCall(Builder& b, const Term& call, std::span<const Expr> args, Dialect dialect) {
  const Function function = call.As<Call>()->function;
  if (function == Function::kExp && call.element() == Element::kF32 &&
      call[0].Calls(Function::kMin) && ValueOf(call[0][1]) == 0)
    return ExpOfSmall(b, args[0]);
  const Expr result = WriteCall(b, {function, call[0].element(), call.element()}, args);
  if (dialect != Dialect::kShader || call.element() != Element::kF32) return result;
  if (function == Function::kMul && (ValueOf(call[0]) == 0 || ValueOf(call[1]) == 0)) {
    // A driver may take any product with a literal 0 for 0.
    const Expr size = Abs(args[ValueOf(call[0]) == 0 ? 1 : 0]);
    return Select(size < Like(size, HUGE_VAL), result, Like(size, NAN));
  }
  if (function == Function::kDiv)
    return RefineQuotient(b, args[0], args[1], b.Let("rough", result));
  return function == Function::kSqrt ? RefineRoot(b, args[0], b.Let("rough", result)) : result;
}

Expr WriteLiteral(const Term& literal, int lanes) {
  const Number number = literal.As<Literal>()->number;
  if (literal.element() == Element::kF16)
    return Cast(SplatReal(number.real, ir::F32(lanes)), Scalar::kF16);
  const ir::Type type = ValueType(literal.element(), lanes);
  return IsReal(literal.element()) ? SplatReal(number.real, type)
                                   : SplatInteger(number.whole, type);
}

// Clamping comes first, since only small values can be rounded.
Expr Quantise(Builder& b, const Expr& x, const Expr& zero_point, Element to) {
  const int lanes = x.type().lanes;
  const auto spread = [&](const Expr& e) {
    return e.type().lanes == lanes ? e : Broadcast(e, lanes);
  };
  const Expr zero = Cast(zero_point, Scalar::kF32);
  const Expr floored = b.Let("floored", Max(x, spread(Like(zero, TraitsOf(to).lowest) - zero)));
  return Round(Min(floored, spread(Like(zero, TraitsOf(to).highest) - zero))) +
         spread(Cast(zero_point, Scalar::kI32));
}

std::optional<std::string> WhyNotInShader(const Term& part) {
  if (part.As<Lookup>() != nullptr && part.As<Lookup>()->is_check)
    return "its indices are checked on the CPU, since a shader cannot end a run";
  if (part.is_index()) {
    if (part.bounds().low.low() > INT32_MIN / 2 && part.bounds().high.high() < INT32_MAX)
      return std::nullopt;
    return "its indices need more than 32 bits";
  }
  if (part.Calls(Function::kSin) || part.Calls(Function::kCos))
    return "its sines and cosines need float64, which shaders lack";
  const ElementTraits& type = TraitsOf(part.element());
  const bool is_known = type.bytes == 1 || part.element() == Element::kF32 ||
                        part.element() == Element::kF16 || part.element() == Element::kI32;
  if (is_known) return std::nullopt;
  return fmt::format("it has {} values, which shaders lack", type.name);
}

}  // namespace tiletune
