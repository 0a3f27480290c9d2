#include "kernels/ir/expr.h"

#include <algorithm>
#include <bit>

#include "common/error.h"

namespace tiletune::ir {
namespace {

Expr Binary(Op op, const Expr& a, const Expr& b) {
  Require(a.type() == b.type(), "operands differ in type");
  const Type type =
      op == Op::kLess || op == Op::kEqual ? Type{Scalar::kBool, a.type().lanes} : a.type();
  const std::optional<int64_t> x = AsConstant(a);
  const std::optional<int64_t> y = AsConstant(b);
  if (x && y) return {type, Const{Fold(op, *x, *y)}};
  return {type, Apply{op, {a, b}}};
}

Expr OnReals(Op op, const Expr& x) {
  Require(x.type().scalar == Scalar::kF32 || x.type().scalar == Scalar::kF64,
          "the operand is neither a float nor a double");
  return {x.type(), Apply{op, {x}}};
}

// An index as `variable + constant`.
struct Sum {
  std::optional<Expr> variable;
  int64_t constant = 0;
};

Sum Separate(const Expr& e) {
  if (const std::optional<int64_t> constant = AsConstant(e)) return {std::nullopt, *constant};
  const auto* apply = std::get_if<Apply>(&e.node());
  if (apply != nullptr && apply->op == Op::kAdd) {
    if (const auto constant = AsConstant(apply->args[1])) return {apply->args[0], *constant};
  }
  return {e, 0};
}

Expr Recombine(const std::optional<Expr>& variable, int64_t constant) {
  if (!variable) return constant;
  return constant == 0 ? *variable : Binary(Op::kAdd, *variable, constant);
}

bool AreIndices(const Expr& a, const Expr& b) { return a.type() == kIndex && b.type() == kIndex; }

}  // namespace

Expr::Expr(Type type, ExprNode node)
    : type_(type), node_(std::make_shared<const ExprNode>(std::move(node))) {}

Expr::Expr(int64_t index) : Expr(kIndex, Const{index}) {}

Scalar ScalarOf(Element element) {
  switch (element) {
    case Element::kF32: return Scalar::kF32;
    case Element::kF16: return Scalar::kF16;
    case Element::kI32: return Scalar::kI32;
    case Element::kI8: return Scalar::kI8;
    case Element::kBool:
    case Element::kU8: return Scalar::kU8;
    case Element::kF64: return Scalar::kF64;
    case Element::kI16: return Scalar::kI16;
    case Element::kU16: return Scalar::kU16;
    case Element::kU32: return Scalar::kU32;
    case Element::kI64: return Scalar::kI64;
    case Element::kU64: return Scalar::kU64;
  }
  ReportBug("unknown element type");
}

Expr Splat(float value, int lanes) { return {F32(lanes), Const{value}}; }

Expr Splat(int value, Type type) {
  return {type, IsReal(type.scalar) ? Const{static_cast<float>(value)} : Const{int64_t{value}}};
}

Expr SplatInteger(int64_t value, Type type) { return {type, Const{value}}; }

Expr SplatReal(double value, Type type) {
  if (type.scalar != Scalar::kF64) return {type, Const{static_cast<float>(value)}};
  return Bitcast(SplatInteger(std::bit_cast<int64_t>(value), {Scalar::kI64, type.lanes}),
                 Scalar::kF64);
}

std::optional<int64_t> AsConstant(const Expr& e) {
  const auto* constant = std::get_if<Const>(&e.node());
  if (constant == nullptr || (e.type() != kIndex && e.type() != kBool)) return std::nullopt;
  return std::get<int64_t>(constant->value);
}

int64_t Fold(Op op, int64_t a, int64_t b) {
  switch (op) {
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return a / b;
    case Op::kMod: return a % b;
    case Op::kMin: return std::min(a, b);
    case Op::kMax: return std::max(a, b);
    case Op::kLess: return a < b ? 1 : 0;
    case Op::kEqual: return a == b ? 1 : 0;
    case Op::kAnd: return a & b;
    case Op::kOr: return a | b;
    case Op::kXor: return a ^ b;
    default: ReportBug("not an operation on indices");
  }
}

Expr operator+(const Expr& a, const Expr& b) {
  if (!AreIndices(a, b)) return Binary(Op::kAdd, a, b);
  const Sum x = Separate(a);
  const Sum y = Separate(b);
  const int64_t constant = x.constant + y.constant;
  if (x.variable && y.variable)
    return Recombine(Binary(Op::kAdd, *x.variable, *y.variable), constant);
  return Recombine(x.variable ? x.variable : y.variable, constant);
}

Expr operator-(const Expr& a, const Expr& b) {
  if (const std::optional<int64_t> constant = AsConstant(b)) return a + -*constant;
  return Binary(Op::kSub, a, b);
}

Expr operator*(const Expr& a, const Expr& b) {
  const std::optional<int64_t> factor = AsConstant(b);
  if (!factor) return Binary(Op::kMul, a, b);
  Require(AreIndices(a, b), "operands differ in type");
  const Sum x = Separate(a);
  if (!x.variable || *factor == 0) return x.constant * *factor;
  return Recombine(*factor == 1 ? *x.variable : Binary(Op::kMul, *x.variable, b),
                   x.constant * *factor);
}

Expr operator/(const Expr& a, const Expr& b) {
  return AsConstant(b) == 1 ? a : Binary(Op::kDiv, a, b);
}

Expr operator%(const Expr& a, const Expr& b) {
  Require(AreIndices(a, b), "a remainder needs indices");
  return AsConstant(b) == 1 ? Expr(0) : Binary(Op::kMod, a, b);
}

Expr operator<(const Expr& a, const Expr& b) { return Binary(Op::kLess, a, b); }

Expr Equal(const Expr& a, const Expr& b) { return Binary(Op::kEqual, a, b); }
Expr operator&(const Expr& a, const Expr& b) { return Binary(Op::kAnd, a, b); }
Expr operator|(const Expr& a, const Expr& b) { return Binary(Op::kOr, a, b); }
Expr operator^(const Expr& a, const Expr& b) { return Binary(Op::kXor, a, b); }

Expr operator<<(const Expr& x, int bits) {
  return bits == 0 ? x : Binary(Op::kShiftLeft, x, Splat(bits, x.type()));
}

Expr operator>>(const Expr& x, int bits) {
  return bits == 0 ? x : Binary(Op::kShiftRight, x, Splat(bits, x.type()));
}

Expr operator!(const Expr& condition) { return condition ^ Splat(1, condition.type()); }

Expr Below(const Expr& x, int64_t bound, int64_t limit) {
  return bound <= limit ? Expr(kBool, Const{int64_t{1}}) : x < limit;
}

Expr Min(const Expr& a, const Expr& b) { return Binary(Op::kMin, a, b); }
Expr Max(const Expr& a, const Expr& b) { return Binary(Op::kMax, a, b); }

Expr operator-(const Expr& x) { return OnReals(Op::kNegate, x); }
Expr Abs(const Expr& x) { return OnReals(Op::kAbs, x); }
Expr Sqrt(const Expr& x) { return OnReals(Op::kSqrt, x); }

Expr Round(const Expr& x) {
  Require(x.type().scalar == Scalar::kF32, "the operand is not a float");
  return {{Scalar::kI32, x.type().lanes}, Apply{Op::kRound, {x}}};
}

Expr Select(const Expr& condition, const Expr& yes, const Expr& no) {
  const bool has_every_lane = condition.type() == Type{Scalar::kBool, yes.type().lanes};
  Require(yes.type() == no.type() && (has_every_lane || condition.type() == kBool),
          "a select needs two like values, and one condition or one for each lane");
  if (const std::optional<int64_t> known = AsConstant(condition)) return *known != 0 ? yes : no;
  return {yes.type(), Apply{Op::kSelect, {condition, yes, no}}};
}

Expr Fma(const Expr& a, const Expr& b, const Expr& sum) {
  Require(a.type() == b.type() && b.type() == sum.type() && IsReal(a.type().scalar),
          "fma needs reals of one type");
  return {sum.type(), Apply{Op::kFma, {a, b, sum}}};
}

Expr Dot(const Expr& a, const Expr& b, const Expr& sum) {
  Require(a.type().lanes == b.type().lanes && a.type().lanes % sum.type().lanes == 0 &&
              IsReal(a.type().scalar) == IsReal(sum.type().scalar) &&
              IsReal(b.type().scalar) == IsReal(sum.type().scalar),
          "a dot product needs operands of its sums' kind, and as many for each sum");
  return {sum.type(), Apply{Op::kDot, {a, b, sum}}};
}

Expr MatrixDot(const Expr& a, const Expr& b, const Expr& sum) {
  const bool is_real = sum.type() == F32(4);
  Require((is_real || sum.type() == Type{Scalar::kI32, 4}) && b.type() == a.type() &&
              a.type() == (is_real ? Type{Scalar::kBf16, 8} : Type{Scalar::kI8, 16}),
          "a matrix product needs 16 signed bytes, or 8 bfloat16s, on each side");
  return {sum.type(), Apply{Op::kMatrixDot, {a, b, sum}}};
}

Expr Permute(const Expr& bytes, const Expr& lanes) {
  Require(bytes.type() == Type{Scalar::kU8, 16} && lanes.type().scalar == Scalar::kU8 &&
              lanes.type().lanes % 16 == 0,
          "a permutation takes bytes in sixteens");
  return {lanes.type(), Apply{Op::kPermute, {bytes, lanes}}};
}

Expr Cast(const Expr& x, Scalar to) {
  return x.type().scalar == to ? x : Expr({to, x.type().lanes}, Apply{Op::kCast, {x}});
}

Expr Bitcast(const Expr& x, Scalar to) {
  const int bytes = x.type().lanes * SizeOf(x.type().scalar);
  Require(bytes % SizeOf(to) == 0, "a bitcast leaves part of a lane");
  return x.type().scalar == to ? x : Expr({to, bytes / SizeOf(to)}, Apply{Op::kBitcast, {x}});
}

Expr Shuffle(std::vector<Expr> operands, int lanes, const std::function<int(int)>& source_of) {
  Require(
      operands.size() == 1 || (operands.size() == 2 && operands[0].type() == operands[1].type()),
      "a shuffle needs one operand, or two of one type");
  const Type type = operands[0].type();
  std::vector<int> sources(lanes);
  bool is_identity = lanes == type.lanes;
  for (int lane = 0; lane < lanes; ++lane) {
    sources[lane] = source_of(lane);
    Require(sources[lane] >= 0 && sources[lane] < type.lanes * std::ssize(operands),
            "a shuffle names no lane");
    is_identity = is_identity && sources[lane] == lane;
  }
  if (is_identity) return operands[0];
  return {{type.scalar, lanes}, Apply{Op::kShuffle, std::move(operands), std::move(sources)}};
}

Expr Broadcast(const Expr& scalar, int lanes) {
  return Shuffle({scalar}, lanes, [](int /*lane*/) { return 0; });
}

Expr Slice(const Expr& vector, int first, int lanes) {
  return Shuffle({vector}, lanes, [&](int lane) { return first + lane; });
}

Expr Gather(int lanes, const std::function<Expr(int)>& scalar_at) {
  if (lanes == 1) return scalar_at(0);
  const int half = lanes / 2;
  const Expr upper = Gather(half, [&](int lane) { return scalar_at(half + lane); });
  return Shuffle({Gather(half, scalar_at), upper}, 2 * upper.type().lanes,
                 [](int lane) { return lane; });
}

Expr LoadVector(const Address& from, int lanes, const Expr& live) {
  Require(from.index.type() == kIndex && live.type() == kIndex, "a malformed load");
  return {{from.buffer.element, lanes}, Load{from.buffer, from.index, lanes == 1 ? 1 : live}};
}

}  // namespace tiletune::ir
