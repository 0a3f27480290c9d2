#include "kernels/map/number.h"

#include <cmath>
#include <numbers>

#include "common/error.h"

namespace tiletune {
namespace {

bool IsWide(Element element) { return element == Element::kI64 || element == Element::kU64; }

Number Wrap(uint64_t bits, Element element) {
  switch (element) {
    case Element::kBool: return {bits != 0 ? 1 : 0};
    case Element::kI8: return {static_cast<int8_t>(bits)};
    case Element::kU8: return {static_cast<uint8_t>(bits)};
    case Element::kI16: return {static_cast<int16_t>(bits)};
    case Element::kU16: return {static_cast<uint16_t>(bits)};
    case Element::kI32: return {static_cast<int32_t>(bits)};
    case Element::kU32: return {static_cast<uint32_t>(bits)};
    default: return {static_cast<int64_t>(bits)};
  }
}

Number Convert(Number x, Element from, Element to) {
  if (IsReal(to)) return NumberFrom(ToDouble(x, from), to);
  if (!IsReal(from)) return Wrap(x.whole, to);
  if (to == Element::kBool) return {x.real != 0 ? 1 : 0};
  const Element wide = to == Element::kU64 ? to : Element::kI64;
  return Wrap(NumberFrom(std::trunc(x.real), wide).whole, to);
}

bool IsLess(Number a, Number b, Element element) {
  if (IsReal(element)) return a.real < b.real;
  return IsSigned(element) ? a.whole < b.whole
                           : static_cast<uint64_t>(a.whole) < static_cast<uint64_t>(b.whole);
}

uint64_t OnIntegers(Function function, bool is_signed, uint64_t a, uint64_t b, uint64_t c) {
  switch (function) {
    case Function::kAdd: return a + b;
    case Function::kSub: return a - b;
    case Function::kMul: return a * b;
    case Function::kMultiplyAdd: return a * b + c;
    case Function::kNegate: return -a;
    case Function::kAbs: return is_signed && static_cast<int64_t>(a) < 0 ? -a : a;
    case Function::kAnd: return a & b;
    case Function::kOr: return a | b;
    case Function::kXor: return a ^ b;
    case Function::kDiv:
      if (b == 0) return 0;
      if (!is_signed) return a / b;
      return b == UINT64_MAX ? -a : static_cast<int64_t>(a) / static_cast<int64_t>(b);
    default: ReportBug("not a function of integers");
  }
}

double OnReals(Function function, double a, double b, double c) {
  switch (function) {
    case Function::kAdd: return a + b;
    case Function::kSub: return a - b;
    case Function::kMul: return a * b;
    case Function::kMultiplyAdd: return a * b + c;
    case Function::kNegate: return -a;
    case Function::kAbs: return std::abs(a);
    case Function::kDiv: return a / b;
    case Function::kSqrt: return std::sqrt(a);
    case Function::kFloor: return std::floor(a);
    case Function::kRound: return std::rint(a);
    case Function::kExp: return std::exp(a);
    case Function::kExpm1: return std::expm1(a);
    case Function::kLog: return std::log(a);
    case Function::kLog1p: return std::log1p(a);
    case Function::kPow: return std::pow(a, b);
    case Function::kErf: return std::erf(a);
    case Function::kSin: return std::sin(a);
    case Function::kCos: return std::cos(a);
    case Function::kAtan: return std::atan(a);
    case Function::kTanh: return std::tanh(a);
    case Function::kSigmoid: return 1 / (1 + std::exp(-a));
    case Function::kSilu: return a == -HUGE_VAL ? 0 : a / (1 + std::exp(-a));
    case Function::kGelu: return a == -HUGE_VAL ? 0 : a * std::erfc(-a / std::numbers::sqrt2) / 2;
    default: ReportBug("not a function of reals");
  }
}

}  // namespace

Number NumberFrom(double value, Element element) {
  if (element == Element::kF32) return {.real = static_cast<float>(value)};
  int64_t stored = 0;
  WriteElement(element, &stored, 0, value);
  return IsReal(element) ? Number{.real = ReadElement(element, &stored, 0)} : Wrap(stored, element);
}

double ToDouble(Number number, Element element) {
  if (IsReal(element)) return number.real;
  return IsSigned(element) ? static_cast<double>(number.whole)
                           : static_cast<double>(static_cast<uint64_t>(number.whole));
}

Number ReadNumber(const Tensor& tensor, int64_t index) {
  if (IsReal(tensor.element)) return {.real = tensor.At(index)};
  if (!IsWide(tensor.element)) return {static_cast<int64_t>(tensor.At(index))};
  Number number;
  std::memcpy(&number.whole, &tensor.bytes[index * sizeof(int64_t)], sizeof(int64_t));
  return number;
}

void WriteNumber(Tensor& tensor, int64_t index, Number number) {
  if (!IsWide(tensor.element)) return tensor.Set(index, ToDouble(number, tensor.element));
  std::memcpy(&tensor.bytes[index * sizeof(int64_t)], &number.whole, sizeof(int64_t));
}

Number Compute(Signature signature, Number a, Number b, Number c) {
  const auto [function, operand, result] = signature;
  switch (function) {
    case Function::kCast: return Convert(a, operand, result);
    case Function::kSelect: return a.whole != 0 ? b : c;
    case Function::kLess: return {IsLess(a, b, operand) ? 1 : 0};
    case Function::kEqual: return {a.whole == b.whole && a.real == b.real ? 1 : 0};
    case Function::kMin: return IsLess(b, a, operand) || std::isnan(b.real) ? b : a;
    case Function::kMax: return IsLess(a, b, operand) || std::isnan(b.real) ? b : a;
    case Function::kQuantise: return NumberFrom(std::rint(a.real) + ToDouble(b, result), result);
    default: break;
  }
  if (IsReal(operand)) return NumberFrom(OnReals(function, a.real, b.real, c.real), result);
  return Wrap(OnIntegers(function, IsSigned(operand), a.whole, b.whole, c.whole), result);
}

std::string_view Name(Function function) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"+",     "-",     "*",    "fma",     "neg",  "abs",    "/",    "min",      "max",
       "<",     "==",    "&",    "|",       "^",    "select", "cast", "quantise", "sqrt",
       "floor", "round", "exp",  "expm1",   "log",  "log1p",  "pow",  "erf",      "sin",
       "cos",   "atan",  "tanh", "sigmoid", "silu", "gelu"});
  static_assert(kNames.size() == static_cast<size_t>(Function::kGelu) + 1);
  return kNames.at(static_cast<size_t>(function));
}

size_t ArityOf(Function function) {
  using enum Function;
  if (function == kMultiplyAdd || function == kSelect) return 3;
  if (function == kNegate || function == kAbs || function == kCast) return 1;
  return function <= kQuantise || function == kPow ? 2 : 1;
}

}  // namespace tiletune
