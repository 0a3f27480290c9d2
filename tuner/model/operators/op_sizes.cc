// What an operator does with sizes that a run decides. op.h declares these.

#include "common/text.h"
#include "tuner/model/graph/shape_arithmetic.h"
#include "tuner/model/graph/value_range.h"
#include "tuner/model/operators/arrays.h"

namespace tiletune::model {
namespace {

// Each takes a step of its own.
constexpr int64_t kMaxMeasured = 256;
// A derived bound beyond this says little more than the value's type does.
constexpr double kMaxDerivedBound = 1 << 26;

std::optional<int> LoneSymbol(const Size& size) {
  const std::map<int, Symbol> symbols = size.Symbols();
  const bool is_lone = symbols.size() == 1 && Size(symbols.begin()->second) == size;
  return is_lone ? std::optional(symbols.begin()->first) : std::nullopt;
}

// The inputs' symbols are the earliest.
int LatestSymbol(const Size& size) { return size.is_fixed() ? -1 : size.Symbols().rbegin()->first; }

}  // namespace

std::optional<Size> Op::KnownSize(const Array& array, int64_t i) {
  const Value& value = graph_[array.id];
  if (value.is_constant) return SizeOfValue(LiteralOf(ReadNumber(*Peek(array), i), array.element));
  return value.listed.empty() ? std::nullopt : SizeOfValue(value.listed.at(i));
}

std::string Op::DimNameOf(size_t input, int64_t i) const {
  return NameOf(input) + (Any(input).size() == 1 ? "" : fmt::format("[{}]", i));
}

std::optional<Sizes> Op::Extents(const std::string& attribute, size_t or_input,
                                 const std::optional<Size>& most) {
  if (!Has(or_input) || IsConstant((*this)[or_input])) return Ints(attribute, or_input);
  const Array list = (*this)[or_input].As({(*this)[or_input].size()});
  Expect(!IsReal(list.element), "its input '{}' must hold integers", NameOf(or_input));
  Expect(list.size().fixed() <= kMaxMeasured, Cause::kLimit, "its input '{}' has over {} sizes",
         NameOf(or_input), kMaxMeasured);
  Sizes extents;
  for (int64_t i = 0; i < list.size(); ++i) {
    // A list may be joined from parts, of which only some hang on the data.
    const Array one = Make({}, [&](const Terms&) { return ElementThroughMoves(list, i); });
    const std::optional<Size> known = KnownSize(one);
    extents.push_back(known ? *known : Measure(DimNameOf(or_input, i), one({}), most));
  }
  return extents;
}

Term Op::ElementThroughMoves(const Array& list, int64_t i) const {
  for (Term element = list({i});;) {
    const auto* read = element.As<Read>();
    const Map* const map = read == nullptr ? nullptr : graph_[read->tensor].As<Map>();
    if (map == nullptr || graph_[read->tensor].is_constant) return element;
    const Term source = ElementAt(*map, IndicesOf(map->shape, OffsetOf(element)));
    if (source.As<Read>() == nullptr) return TensorsRead(source).empty() ? source : element;
    element = source;
  }
}

Sizes Op::RequiredExtents(const std::string& attribute, size_t or_input,
                          const std::optional<Size>& most) {
  const std::optional<Sizes> extents = Extents(attribute, or_input, most);
  Expect(extents.has_value(), "it lacks '{}'", attribute);
  return *extents;
}

DimRange Op::RangeFor(const std::string& name, const Term& value, const std::optional<Size>& most) {
  ValueRange derived = RangeOf(graph_, lowering_.constants, value);
  if (derived.high > kMaxDerivedBound) derived.high = HUGE_VAL;
  if (most) derived.high = std::min(derived.high, static_cast<double>(most->high()));
  DimRange range;
  if (const auto given = lowering_.ranges.find(name); given != lowering_.ranges.end()) {
    range = given->second;
    if (range.is_fixed()) range.low = 0;
    derived.high = std::min(derived.high, static_cast<double>(range.high));
  }
  if (derived.high == HUGE_VAL) {
    Refusal refusal(Cause::kRunTimeSize, "the data decides its size '{}'; bound that with --dim {}",
                    name, ShellQuote(name + "=0..N"));
    if (const Terms reads = TensorsRead(value); !reads.empty())
      refusal.unknown = reads[0].As<Read>()->tensor;
    throw Refusal(std::move(refusal));
  }
  range.high = static_cast<int64_t>(std::max(derived.high, 0.0));
  range.low = static_cast<int64_t>(std::clamp(derived.low,
                                              static_cast<double>(std::min(range.low, range.high)),
                                              static_cast<double>(range.high)));
  return range;
}

Size Op::Measure(const std::string& name, const Term& value, const DimRange& range) {
  const int source = graph_.Add(Map{{}, Cast(value, Element::kI64)}, {label()});
  // Two nodes often take their sizes from one tensor.
  const Term whole = graph_[source].As<Map>()->term;
  for (const int check : graph_.checks) {
    const auto* earlier = graph_[check].As<model::Measure>();
    if (earlier != nullptr && graph_[earlier->source].As<Map>()->term == whole &&
        earlier->symbol.high <= range.high)
      return Size(earlier->symbol);
  }
  const Symbol symbol = graph_.AddSymbol(name, range);
  graph_.checks.push_back(
      graph_.Add(Value{model::Measure{source, symbol}, Element::kI64, {}, {label()}}));
  return Size(symbol);
}

Size Op::Measure(const std::string& name, const Term& value, const std::optional<Size>& most) {
  if (const std::optional<Size> known =
          KnownSize(Make({}, [&](const Terms&) { return Cast(value, Element::kI64); })))
    return *known;
  return Measure(name, value, RangeFor(name, value, most));
}

void Op::ExpectAtMost(const Size& size, const Size& most, const std::string& otherwise) {
  if (IsAtMost(size, most)) return;
  Expect(!IsAtMost(most + 1, size), "{}", otherwise);
  ExpectNone(IsBelow(most, size), fmt::format("needs {} to be at most {}", size, most));
}

Size Op::ExpectEqual(const Size& a, const Size& b, const std::string& otherwise,
                     bool is_broadcast) {
  if (a == b) return a;
  const auto rank = [](const Size& size) {
    return std::tuple(!size.is_fixed(), LoneSymbol(size).has_value(), LatestSymbol(size));
  };
  const auto [better, worse] = rank(a) <= rank(b) ? std::pair(a, b) : std::pair(b, a);
  const auto record = [&](int id, const Size& equal) {
    Sizes& known = graph_.symbols()[id].always_equal;
    if (!is_broadcast && !lowering_.is_in_body && std::ranges::count(known, equal) == 0)
      known.push_back(equal);
  };
  if (const std::optional<int> lone = LoneSymbol(worse);
      lone && !better.Symbols().contains(*lone)) {
    graph_.symbols()[*lone].equal = better;
    record(*lone, better);
  } else {
    // All else may cancel, as with two caches that each gain the same tokens.
    for (const auto& [id, symbol] : worse.Symbols()) {
      if (const Size twin = Size(symbol) - (worse - better); LoneSymbol(twin)) record(id, twin);
    }
  }
  Expect(!IsAtMost(a + 1, b) && !IsAtMost(b + 1, a), "{}", otherwise);
  ExpectNone(IsBelow(worse, better) + IsBelow(better, worse),
             fmt::format("needs {} to equal {}", worse, better));
  return better;
}

void Op::ExpectNone(const Size& excess, const std::string& fault) {
  const auto check = [&](int status) {
    return Cast(LookUp(Cast(excess, Element::kI32), {1, status, true}), Element::kI32);
  };
  const Term unnamed = check(0);
  const auto is_alike = [&](int earlier) {
    const auto* map = graph_[earlier].As<Map>();
    return map != nullptr && map->term.Calls(Function::kCast) &&
           map->term[0].As<Lookup>() != nullptr && map->term[0].args() == unnamed[0].args();
  };
  if (excess == 0 || std::ranges::any_of(graph_.checks, is_alike)) return;
  const int status = graph_.AddFault(fmt::format("{} node '{}' {}", node_.type, label(), fault));
  graph_.checks.push_back(graph_.Add(Map{{}, check(status)}, {label()}));
}

}  // namespace tiletune::model
