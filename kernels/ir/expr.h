// Makes expressions, checking their types. Index arithmetic is folded as it is made, with any
// constant term kept outermost, where it becomes an instruction's displacement.
#pragma once

#include <functional>
#include <optional>

#include "common/element.h"
#include "kernels/ir/ir.h"

namespace tiletune::ir {

// In memory, where a condition is a byte.
Scalar ScalarOf(Element element);

Expr Splat(float value, int lanes);
Expr Splat(int value, Type type);
// To the full precision of a 64-bit type.
Expr SplatInteger(int64_t value, Type type);
Expr SplatReal(double value, Type type);

// The value of a constant index or condition.
std::optional<int64_t> AsConstant(const Expr& e);

// What an operation on two indices gives.
int64_t Fold(Op op, int64_t a, int64_t b);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr Equal(const Expr& a, const Expr& b);
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator<<(const Expr& x, int bits);
Expr operator>>(const Expr& x, int bits);
Expr operator!(const Expr& condition);
// x < limit, for an x that is known to be below `bound`, which may settle it.
Expr Below(const Expr& x, int64_t bound, int64_t limit);
Expr Min(const Expr& a, const Expr& b);
Expr Max(const Expr& a, const Expr& b);
Expr operator-(const Expr& x);
Expr Abs(const Expr& x);
Expr Sqrt(const Expr& x);
Expr Round(const Expr& x);
Expr Select(const Expr& condition, const Expr& yes, const Expr& no);
Expr Fma(const Expr& a, const Expr& b, const Expr& sum);
Expr Dot(const Expr& a, const Expr& b, const Expr& sum);
Expr MatrixDot(const Expr& a, const Expr& b, const Expr& sum);
Expr Cast(const Expr& x, Scalar to);
Expr Bitcast(const Expr& x, Scalar to);

// One or two operands of one type. `source_of` maps each lane of the result to a lane of theirs.
Expr Shuffle(std::vector<Expr> operands, int lanes, const std::function<int(int)>& source_of);

Expr Permute(const Expr& bytes, const Expr& lanes);

Expr Broadcast(const Expr& scalar, int lanes);

Expr Slice(const Expr& vector, int first, int lanes);

// Scalars, or vectors, laid end to end. `lanes`, their number, is a power of two.
Expr Gather(int lanes, const std::function<Expr(int)>& scalar_at);

// A place in memory, counted in its buffer's elements.
struct Address {
  Buffer buffer;
  Expr index;

  Address operator+(const Expr& offset) const { return {buffer, index + offset}; }
};

Expr LoadVector(const Address& from, int lanes, const Expr& live);

}  // namespace tiletune::ir
