// Arithmetic, comparison and logic, with broadcasting.

#include <bit>
#include <cmath>

#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

using enum Function;
using Binary = std::function<Term(const Term&, const Term&)>;

// Up to here, a constant power is taken by multiplying.
constexpr double kMaxMultipliedPower = 8;

// Combines any number of inputs from the left.
Array Fold(Op& op, const Binary& function, std::optional<Element> result = std::nullopt) {
  const Arrays all = op.All();
  return op.Make(result.value_or(all[0].element), Broadcast(op, all), [&](const Terms& at) {
    Term total = all[0](at);
    for (const Array& next : Part(all, 1)) total = function(total, next(at));
    return total;
  });
}

auto OfMany(Function function) {
  return [=](Op& op) -> Arrays {
    return {Fold(op, [&](const Term& a, const Term& b) { return Apply(function, {a, b}); })};
  };
}

auto OfTwo(const Binary& function, std::optional<Element> result = std::nullopt) {
  return [=](Op& op) -> Arrays {
    Expect(op.input_count() == 2, "it takes two inputs");
    return {Fold(op, function, result)};
  };
}

auto OfTwo(Function function) {
  return OfTwo([=](const Term& a, const Term& b) { return Apply(function, {a, b}); });
}

auto Comparison(const Binary& function) { return OfTwo(function, Element::kBool); }

auto OfOne(Term (*function)(const Term&)) {
  return [=](Op& op) { return EachElement(op, function); };
}

// By squaring. From 64 on, a power overflows unless its base is 0, 1 or -1.
Term WholePower(const Term& base, const Term& exponent) {
  const Term size = Apply(kAbs, {exponent});
  const Term bits = Select(size < 64, size, 62 + (size & 1));
  Term power = Like(base, 1);
  Term square = base;
  for (int bit = 1; bit < 64; bit *= 2, square = square * square)
    power = Select(Equal(bits & bit, 0), power, power * square);
  return Select(exponent < 0, Select(Equal(Apply(kAbs, {base}), 1), power, 0), power);
}

// A power that is whole but for its error must not be cut to the integer below.
Term IntegerPower(const Term& base, const Term& exponent) {
  const Term exact = WholePower(base, Cast(exponent, Element::kI64));
  const double known = ValueOf(exponent).value_or(NAN);
  if (!IsReal(exponent.element()) || known == std::floor(known)) return exact;
  const Term rough = Apply(kPow, {Cast(base, Element::kF64), Cast(exponent, Element::kF64)});
  const Term nearest = Apply(kRound, {rough});
  const Term is_whole = Apply(kAbs, {rough - nearest}) < rough * Like(rough, 1e-13);
  return Select(Equal(exponent, Apply(kFloor, {exponent})), exact,
                Cast(Select(is_whole, nearest, rough), base.element()));
}

Term Pow(const Term& base, const Term& exponent) {
  return IsReal(base.element()) ? Power(base, exponent) : IntegerPower(base, exponent);
}

// A double holds a float's product with a quotient of 28 bits exactly, so each round takes off so
// many bits of it.
Term RealRemainder(const Term& a, const Term& b) {
  Expect(a.element() == Element::kF32, Cause::kUnsupported, "it is not supported for float64");
  const Term divisor = Apply(kAbs, {Cast(b, Element::kF64)});
  Term rest = Apply(kAbs, {Cast(a, Element::kF64)});
  for (int shift = 252; shift >= 0; shift -= 28) {
    const Term step = divisor * Like(rest, std::ldexp(1, shift));
    rest = rest - Apply(kFloor, {rest / step}) * step;
  }
  const Term size = Cast(Select(rest < 0, rest + divisor, rest), Element::kF32);
  return Select(Apply(kAbs, {a}) < Apply(kAbs, {b}), a, Select(a < 0, -size, size));
}

// One step for each bit of the amount, which must be less than the type's width.
Arrays BitShift(Op& op) {
  Expect(!IsReal(op[0].element) && op[0].element != Element::kBool, "it takes integers");
  const bool is_left = op.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  const int bits = 8 * TraitsOf(op[0].element).bytes;
  return OfTwo([&](const Term& x, const Term& amount) {
    Term shifted = x;
    for (int step = 1; step < bits; step *= 2) {
      const int64_t power = int64_t{1} << step;
      const Term next = is_left ? shifted * power : (shifted - (shifted & (power - 1))) / power;
      shifted = Select(Equal(amount & step, 0), shifted, next);
    }
    const Term fill = is_left ? Like(x, 0) : Select(x < 0, Like(x, -1), 0);
    return Select((amount < 0) | (bits - 1 < amount), fill, shifted);
  })(op);
}

Arrays Mod(Op& op) {
  const bool follows_dividend = op.Flag("fmod");
  // Between sizes the formula below would have the same value, but far looser bounds.
  if (!follows_dividend && !IsReal(op[0].element) && op[0].size() == 1 && op[1].size() == 1) {
    const std::optional<Size> a = op.KnownSize(op[0]);
    const std::optional<Size> b = op.KnownSize(op[1]);
    if (a && b && !a->is_fixed() && b->low() > 0) {
      const Term rest = Cast(*a - FloorDiv(*a, *b) * *b, op[0].element);
      return {op.Make(Broadcast(op, op.All()), [&](const Terms&) { return rest; })};
    }
  }
  return OfTwo([&](const Term& a, const Term& b) {
    const Term rest = IsReal(a.element()) ? RealRemainder(a, b) : a - a / b * b;
    if (follows_dividend) return rest;
    const Term zero = Select(b < 0, -Like(b, 0), 0);
    return Select(Equal(rest, 0), zero, Select(Apply(kXor, {rest < 0, b < 0}), rest + b, rest));
  })(op);
}

Arrays Mean(Op& op) {
  Expect(IsReal(op[0].element), Cause::kUnsupported, "it is only supported for reals");
  const Arrays all = op.All();
  return {op.Make(op[0].element, Broadcast(op, all), [&](const Terms& at) {
    const Term share = Like(all[0](at), ShareOf(std::ssize(all)));
    Term sum = all[0](at) * share;
    for (const Array& next : Part(all, 1)) sum = sum + next(at) * share;
    return sum / (share * op.input_count());
  })};
}

Arrays Where(Op& op) {
  return {op.Make(op[1].element, Broadcast(op, op.All()),
                  [&](const Terms& at) { return Select(op[0](at), op[1](at), op[2](at)); })};
}

Arrays CastTo(Op& op, Element element) {
  for (const char* of_float8 : {"saturate", "round_mode"}) op.Ignore(of_float8);
  if (element == op[0].element) return {op[0]};
  return {op.Make(op[0].shape, [&](const Terms& at) { return Cast(op[0](at), element); })};
}

Arrays IsNan(Op& op) {
  return {op.Make(op[0].shape, [&](const Terms& at) { return !Equal(op[0](at), op[0](at)); })};
}

Arrays IsInf(Op& op) {
  return {op.Make(op[0].shape, [&](const Terms& at) {
    const Term x = op[0](at);
    const auto is = [&](const char* asked, double infinity) {
      return Equal(x, Like(x, op.Flag(asked, true) ? infinity : NAN));
    };
    return is("detect_negative", -HUGE_VAL) | is("detect_positive", HUGE_VAL);
  })};
}

}  // namespace

// The usual constant exponents are quicker than doubles, and a GPU can take them.
Term Power(const Term& base, const Term& exponent) {
  const double known = ValueOf(exponent).value_or(NAN);
  // Unlike a square root, a power is positive for -0 and for minus infinity.
  const auto root = [](const Term& x) {
    return Apply(kSqrt, {Select(Equal(x, 0) | Equal(x, Like(x, -HUGE_VAL)), Apply(kAbs, {x}), x)});
  };
  if (known == 0.5) return root(base);
  if (known == -0.5) return 1 / root(base);
  if (known == 0.75) return root(base) * root(root(base));
  if (known == std::floor(known) && std::abs(known) <= kMaxMultipliedPower) {
    const Term power = WholePower(base, LiteralOf(std::abs(known), Element::kI32));
    return known < 0 ? 1 / power : power;
  }
  return Cast(Apply(kPow, {Cast(base, Element::kF64), Cast(exponent, Element::kF64)}),
              base.element());
}

double ShareOf(int64_t count) {
  return 1 / static_cast<double>(std::bit_ceil(static_cast<uint64_t>(count)));
}

OperatorTable ArithmeticOperators() {
  using X = const Term&;
  return {
      {"Abs", OfOne([](X x) { return Apply(kAbs, {x}); })},
      {"Add", OfTwo(kAdd)},
      {"And", OfTwo(kAnd)},
      {"BitShift", BitShift},
      {"BitwiseAnd", OfTwo(kAnd)},
      {"BitwiseNot", OfOne([](X x) { return -x - 1; })},
      {"BitwiseOr", OfTwo(kOr)},
      {"BitwiseXor", OfTwo(kXor)},
      {"Cast", [](Op& op) { return CastTo(op, ElementFor(op.Int("to"))); }},
      {"CastLike", Discontinuous([](Op& op) { return CastTo(op, op[1].element); })},
      {"Div", OfTwo(kDiv)},
      {"Equal", Discontinuous(Comparison([](X a, X b) { return Equal(a, b); }))},
      {"Greater", Discontinuous(Comparison([](X a, X b) { return b < a; }))},
      {"GreaterOrEqual", Discontinuous(Comparison([](X a, X b) { return (b < a) | Equal(a, b); }))},
      {"IsInf", IsInf},
      {"IsNaN", IsNan},
      {"Less", Discontinuous(Comparison([](X a, X b) { return a < b; }))},
      {"LessOrEqual", Discontinuous(Comparison([](X a, X b) { return (a < b) | Equal(a, b); }))},
      {"Max", OfMany(kMax)},
      {"Mean", Mean},
      {"Min", OfMany(kMin)},
      {"Mod", Discontinuous(Mod)},
      {"Mul", OfTwo(kMul)},
      {"Neg", OfOne([](X x) { return -x; })},
      {"Not", OfOne([](X x) { return !x; })},
      {"Or", OfTwo(kOr)},
      {"Pow", Discontinuous(OfTwo(Pow))},
      {"Sign", Discontinuous(OfOne([](X x) { return Select(0 < x, 1, Select(x < 0, -1, x)); }))},
      {"Sub", OfTwo(kSub)},
      {"Sum", OfMany(kAdd)},
      {"Where", Where},
      {"Xor", OfTwo(kXor)},
  };
}

}  // namespace tiletune::model
