#include "tuner/model/graph/shape_arithmetic.h"

#include "kernels/map/formula.h"
#include "kernels/map/rewrite.h"

namespace tiletune::model {
namespace {

constexpr int64_t kMaxListed = 32;
constexpr size_t kMaxListedTerms = 48;
// Below this, a float's sums and products are exact, and a quotient is on the right side of every
// integer.
constexpr int64_t kMaxExactFloat = 1 << 23;

struct Ratio {
  Size above;
  Size below = 1;

  bool is_whole() const { return below == 1; }
  // Whether a float holds it, and not just a number near it.
  bool is_exact() const { return below.is_fixed() && std::has_single_bit<uint64_t>(below.fixed()); }
};

std::optional<Ratio> RatioOfLiteral(const Term& literal) {
  constexpr int64_t kFinest = 1 << 10;
  const Number number = literal.As<Literal>()->number;
  if (!IsReal(literal.element())) return Ratio{number.whole};
  for (int64_t below = 1; below <= kFinest && std::abs(number.real) < kMaxExactFloat; below *= 2) {
    const double above = number.real * static_cast<double>(below);
    if (above == std::floor(above)) return Ratio{static_cast<int64_t>(above), below};
  }
  return std::nullopt;
}

Size IsNotZero(const Size& x) { return Min(Max(x, -x), 1); }

// Of operands that are exact, and have been given one divisor.
std::optional<Ratio> OnExact(const Term& call, const Sizes& x, const Size& below) {
  using enum Function;
  const bool are_bools = call.element() == Element::kBool;
  switch (call.As<Call>()->function) {
    case kAdd: return Ratio{x[0] + x[1], below};
    case kSub: return Ratio{x[0] - x[1], below};
    case kMul: return Ratio{x[0] * x[1], below * below};
    case kAbs: return Ratio{Max(x[0], -x[0]), below};
    case kMin: return Ratio{Min(x[0], x[1]), below};
    case kMax: return Ratio{Max(x[0], x[1]), below};
    case kLess: return Ratio{IsBelow(x[0], x[1])};
    case kEqual: return Ratio{1 - IsNotZero(x[0] - x[1])};
    case kSelect: return Ratio{x[2] + x[0] / below * (x[1] - x[2]), below};
    case kAnd: return are_bools ? std::optional(Ratio{Min(x[0], x[1])}) : std::nullopt;
    case kOr: return are_bools ? std::optional(Ratio{Max(x[0], x[1])}) : std::nullopt;
    case kXor: return are_bools ? std::optional(Ratio{IsNotZero(x[0] - x[1])}) : std::nullopt;
    case kDiv:
      if (!x[1].is_fixed() ? x[1].low() < 1 : x[1] == 0) return std::nullopt;
      if (!IsReal(call.element())) return Ratio{x[0] / x[1]};
      return x[1].low() > 0 ? Ratio{x[0], x[1]} : Ratio{-x[0], -x[1]};
    default: return std::nullopt;
  }
}

std::optional<Ratio> RatioOfCall(const Term& call, const std::vector<Ratio>& args) {
  const Ratio& first = args[0];
  if (call.Calls(Function::kNegate)) return Ratio{-first.above, first.below};
  if (call.Calls(Function::kFloor)) return Ratio{FloorDiv(first.above, first.below)};
  if (call.Calls(Function::kCast)) {
    if (call.element() == Element::kBool) return Ratio{IsNotZero(first.above)};
    if (call.element() == Element::kF16) return std::nullopt;
    return IsReal(call.element()) ? first : Ratio{first.above / first.below};
  }
  if (!std::ranges::all_of(args, &Ratio::is_exact)) return std::nullopt;
  const Size below = std::ranges::max(args, std::less(), &Ratio::below).below;
  Sizes scaled;
  for (const Ratio& arg : args) scaled.push_back(arg.above * (below / arg.below));
  return OnExact(call, scaled, below);
}

bool Fits(const Ratio& ratio, Element element) {
  const ElementTraits& type = TraitsOf(element);
  const double least = IsReal(element) ? -kMaxExactFloat : type.lowest;
  const double most = IsReal(element) ? kMaxExactFloat : type.highest;
  return static_cast<double>(ratio.above.low()) >= least &&
         static_cast<double>(std::max(ratio.above.high(), ratio.below.high())) <= most;
}

// Of one element, whose reads are all at known places.
std::optional<Term> WithoutReads(const Graph& graph, Interpreter& constants, const Term& element) {
  const Term term = Rewrite(element, [&](const Term& part) {
    const auto* read = part.As<Read>();
    const std::optional<int64_t> place =
        read != nullptr ? ConstantOf(OffsetOf(part)) : std::nullopt;
    if (!place || *place < 0 || *place >= graph[read->tensor].size().low()) return part;
    const Value& source = graph[read->tensor];
    return source.is_constant
               ? LiteralOf(ReadNumber(*constants.Compute(read->tensor), *place), part.element())
               : source.listed[*place];
  });
  if (const std::optional<Size> size = SizeOfValue(term)) return Cast(*size, term.element());
  const bool is_plain = TensorsRead(term).empty() && term.reduced_axes() == 0 &&
                        Subterms(term).size() <= kMaxListedTerms;
  return is_plain ? std::optional(term) : std::nullopt;
}

}  // namespace

std::optional<Size> SizeOfValue(const Term& value) try {
  std::map<Digest, Ratio> known;
  for (const Term& part : Subterms(value)) {
    std::vector<Ratio> args;
    for (const Term& arg : part.args()) args.push_back(known.at(arg.digest()));
    std::optional<Ratio> ratio;
    if (const std::optional<Size> size = SizeOf(part)) ratio = {*size};
    if (part.As<Literal>() != nullptr) ratio = RatioOfLiteral(part);
    if (part.As<Call>() != nullptr) ratio = RatioOfCall(part, args);
    if (!ratio || !Fits(*ratio, part.element())) return std::nullopt;
    const std::optional<Size> whole = ExactQuotient(ratio->above, ratio->below);
    known.emplace(part.digest(), whole ? Ratio{*whole} : *ratio);
  }
  const Ratio& last = known.at(value.digest());
  return last.is_whole() ? std::optional(last.above) : std::nullopt;
} catch (const InputError&) {
  return std::nullopt;  // It overflows.
}

Terms ListElements(const Graph& graph, Interpreter& constants, const Map& map) {
  const Size count = ElementCount(map.shape);
  const auto is_known = [&](const Term& read) {
    const Value& source = graph[read.As<Read>()->tensor];
    return source.is_constant || !source.listed.empty();
  };
  if (!count.is_fixed() || count > kMaxListed ||
      !std::ranges::all_of(TensorsRead(map.term), is_known))
    return {};
  const Term unrolled = Rewrite(map.term, [](const Term& part) {
    const bool is_short = part.As<Reduction>() != nullptr && LengthOf(part).is_fixed() &&
                          LengthOf(part) <= kMaxListed;
    return is_short ? Unroll(part) : part;
  });
  Terms elements;
  for (int64_t i = 0; i < count; ++i) {
    const std::optional<Term> element =
        WithoutReads(graph, constants, ElementAt({map.shape, unrolled}, IndicesOf(map.shape, i)));
    if (!element) return {};
    elements.push_back(*element);
  }
  return elements;
}

}  // namespace tiletune::model
