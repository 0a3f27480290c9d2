// Single values, and the plain meaning of each function on them. The generated code is tested
// against this.
#pragma once

#include <cstdint>

#include "common/tensor.h"

namespace tiletune {

// Its type is known from its place, and says which of the two counts. A uint64 keeps its bits.
struct Number {
  int64_t whole = 0;
  double real = 0;
};

enum class Function : uint8_t {
  // Integers wrap round.
  kAdd,
  kSub,
  kMul,
  kMultiplyAdd,
  kNegate,
  kAbs,
  // A quotient of integers is rounded towards 0, and is 0 if the divisor is.
  kDiv,
  // A NaN on either side is the result.
  kMin,
  kMax,
  kLess,
  kEqual,
  // On conditions, or on each bit of integers.
  kAnd,
  kOr,
  kXor,
  kSelect,
  // A real loses its fraction as it becomes an integer, and is any at all if it does not fit.
  kCast,
  // The nearest integer to a float, plus a zero point, saturated to the zero point's type.
  kQuantise,
  // The rest take reals. Ties are rounded to even.
  kSqrt,
  kFloor,
  kRound,
  // From here on the code is approximate. kPow takes only doubles, and those after it have code
  // only for floats.
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kPow,
  kErf,
  kSin,
  kCos,
  kAtan,
  kTanh,
  kSigmoid,
  kSilu,
  kGelu,
};

// As it is printed: a sign that stands between two operands, or else a word.
std::string_view Name(Function function);
size_t ArityOf(Function function);

constexpr bool IsReal(Element element) {
  return element == Element::kF32 || element == Element::kF16 || element == Element::kF64;
}

constexpr bool IsSigned(Element element) {
  return IsReal(element) || element == Element::kI8 || element == Element::kI16 ||
         element == Element::kI32 || element == Element::kI64;
}

// The nearest that the type has. Integers saturate.
Number NumberFrom(double value, Element element);
double ToDouble(Number number, Element element);

Number ReadNumber(const Tensor& tensor, int64_t index);
void WriteNumber(Tensor& tensor, int64_t index, Number number);

struct Signature {
  Function function;
  Element first_operand;
  Element result;
};

Number Compute(Signature signature, Number a, Number b, Number c);

}  // namespace tiletune
