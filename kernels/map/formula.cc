#include "kernels/map/formula.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "common/error.h"

namespace tiletune {
namespace {

using enum Function;

std::string_view NameOf(Element element) { return TraitsOf(element).name; }

Term Fold(Function function, Element result, Terms args) {
  std::array<Number, 3> numbers{};
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i].As<Literal>() == nullptr) return {Call{function}, result, std::move(args)};
    numbers.at(i) = args[i].As<Literal>()->number;
  }
  const auto [a, b, c] = numbers;
  return LiteralOf(Compute({function, args[0].element(), result}, a, b, c), result);
}

Element Unify(std::span<Term> operands) {
  const auto value = std::ranges::find_if_not(operands, &Term::is_index);
  const Element element = value == operands.end() ? Element::kI64 : value->element();
  for (Term& operand : operands) {
    if (operand.is_index()) operand = Cast(operand, element);
    if (operand.element() == element) continue;
    throw InputError("it mixes {} and {}", NameOf(element), NameOf(operand.element()));
  }
  Require(element != Element::kF16, "halves can only be cast");
  return element;
}

bool Takes(Function function, Element element) {
  if (function == kPow) return element == Element::kF64;

  if (function >= kSqrt) return IsReal(element);
  if (function >= kAnd && function <= kXor) return !IsReal(element);
  return function >= kMin || element != Element::kBool;
}

std::optional<Term> DropNeutral(Function function, const Terms& args) {
  if (function != kAdd && function != kMul && function != kMin && function != kMax)
    return std::nullopt;
  const Term neutral = Neutral(function, args[0].element());
  if (args[0] == neutral) return args[1];
  return args[1] == neutral ? std::optional(args[0]) : std::nullopt;
}

bool AreIndices(const Term& a, const Term& b) { return a.is_index() && b.is_index(); }

}  // namespace

Term LiteralOf(Number number, Element element) { return {Literal{number}, element, {}}; }

Term LiteralOf(double value, Element element) {
  return LiteralOf(NumberFrom(value, element), element);
}

Term Like(const Term& x, double value) { return LiteralOf(value, x.element()); }

std::optional<double> ValueOf(const Term& term) {
  const auto* literal = term.As<Literal>();
  if (literal == nullptr) return std::nullopt;
  return ToDouble(literal->number, term.element());
}

Term Apply(Function function, Terms args) {
  if (function == kQuantise) return Fold(function, args[1].element(), args);
  if (function == kSelect) {
    const Element element = Unify(std::span(args).subspan(1));
    if (args[0].element() != Element::kBool) throw InputError("its condition is not a bool");
    if (const std::optional<double> known = ValueOf(args[0])) return args[*known != 0 ? 1 : 2];
    return Fold(function, element, args);
  }
  const Element element = Unify(args);
  if (!Takes(function, element)) throw InputError("it is not supported for {}", NameOf(element));
  if (std::optional<Term> other = DropNeutral(function, args)) return *other;
  if (function == kSub && args[1] == Like(args[1], 0)) return args[0];
  if (function == kDiv && args[1] == Like(args[1], 1)) return args[0];
  return Fold(function, function == kLess || function == kEqual ? Element::kBool : element, args);
}

Term Cast(const Term& x, Element to) {
  if (x.is_index()) {
    if (const std::optional<int64_t> constant = ConstantOf(x))
      return Cast(LiteralOf(Number{*constant}, Element::kI64), to);
    const bool is_short = x.bounds().low.low() >= INT32_MIN && x.bounds().high.high() <= INT32_MAX;
    const Element whole = is_short && to != Element::kI64 ? Element::kI32 : Element::kI64;
    return Cast(Term(Call{kCast}, whole, {x}), to);
  }
  if (x.element() == to) return x;
  const bool is_widened = x.Calls(kCast) && x.element() == Element::kF32;
  if (to == Element::kF16 && is_widened && x[0].element() == to) return x[0];
  const bool needs_floats = (to == Element::kF16 && x.element() != Element::kF32) ||
                            (x.element() == Element::kF16 && to != Element::kF32);
  return Fold(kCast, to, {needs_floats ? Cast(x, Element::kF32) : x});
}

Term operator+(const Term& a, const Term& b) {
  if (!AreIndices(a, b)) return Apply(kAdd, {a, b});
  return SumOfMultiples(0, {1, 1}, Terms{a, b});
}

Term operator-(const Term& a, const Term& b) {
  return AreIndices(a, b) ? a + b * -1 : Apply(kSub, {a, b});
}

Term operator*(const Term& a, const Term& b) {
  if (!AreIndices(a, b)) return Apply(kMul, {a, b});
  if (const std::optional<Size> factor = SizeOf(b)) return SumOfMultiples(0, {*factor}, {a});
  Require(SizeOf(a).has_value(), "an index can only be multiplied by a size");
  return b * a;
}

Term operator/(const Term& a, const Term& b) { return Apply(kDiv, {a, b}); }
Term operator-(const Term& x) { return Apply(kNegate, {x}); }
Term operator<(const Term& a, const Term& b) { return Apply(kLess, {a, b}); }
Term operator&(const Term& a, const Term& b) { return Apply(kAnd, {a, b}); }
Term operator|(const Term& a, const Term& b) { return Apply(kOr, {a, b}); }

Term operator!(const Term& condition) {
  return Apply(kXor, {condition, LiteralOf(1, Element::kBool)});
}

Term Equal(const Term& a, const Term& b) { return Apply(kEqual, {a, b}); }
Term Min(const Term& a, const Term& b) { return Apply(kMin, {a, b}); }
Term Max(const Term& a, const Term& b) { return Apply(kMax, {a, b}); }

Term Select(const Term& condition, const Term& yes, const Term& no) {
  return Apply(kSelect, {condition, yes, no});
}

Term LookUp(const Term& value, const Lookup& lookup) {
  const Size& extent = lookup.extent;
  if (const auto* literal = value.As<Literal>()) {
    const int64_t index = literal->number.whole;
    if (index >= -extent.low() && index < extent.low()) return index < 0 ? extent + index : index;
  }
  if (value.Calls(kCast) && value[0].is_index() && IsSurelyWithin(value[0], extent))
    return value[0];
  const Term whole = value.element() == Element::kI32 ? value : Cast(value, Element::kI64);
  return {lookup, Element::kI64, {whole}, {0, extent - 1}};
}

Term Guarded(const Term& index, const Size& extent, const Term& inside, const Term& outside) {
  if (inside.element() == Element::kF16) {
    return Cast(Guarded(index, extent, Cast(inside, Element::kF32), Cast(outside, Element::kF32)),
                Element::kF16);
  }

  Terms branches = {inside, outside};
  const Element element = Unify(branches);
  if (IsSurelyWithin(index, extent)) return branches[0];
  if (IsSurelyOutside(index, extent) || inside == outside) return branches[1];
  return {Guard{extent}, element, {index, branches[0], branches[1]}};
}

Term Choose(const Term& index, const Sizes& extents,
            const std::function<Term(size_t, const Term&)>& choice) {
  if (extents.size() == 1) return choice(0, index);
  const size_t half = extents.size() / 2;
  const auto middle = extents.begin() + std::ssize(extents) / 2;
  const Size before = std::accumulate(extents.begin(), middle, Size());
  const auto later = [&](size_t i, const Term& within) { return choice(half + i, within); };
  return Guarded(index, before, Choose(index, {extents.begin(), middle}, choice),
                 Choose(index - before, {middle, extents.end()}, later));
}

// Adding +0 would change a real that is -0.
Term Neutral(Function function, Element element) {
  if (function == kAdd || function == kMul) return LiteralOf(function == kAdd ? -0.0 : 1, element);
  if (element == Element::kBool) return LiteralOf(function == kMin ? 1 : 0, element);
  return LiteralOf(function == kMin ? HUGE_VAL : -HUGE_VAL, element);
}

Term Reduce(Function function, const Sizes& extents,
            const std::function<Term(const Terms&)>& body) {
  const Terms positions = PositionsIn(extents, kMaxRank);
  Terms args = {body(positions)};
  const Element element = Unify(args);
  Require(args[0].reduced_axes() == 0, "a reduction is nested");
  if (!Takes(function, element)) throw InputError("it is not supported for {}", NameOf(element));
  if (ElementCount(extents) == 0)
    return function == kAdd ? LiteralOf(0, element) : Neutral(function, element);
  std::ranges::copy_if(positions, std::back_inserter(args), &Term::axes);
  return args.size() == 1 ? args[0] : Term(Reduction{function}, element, args);
}

}  // namespace tiletune
