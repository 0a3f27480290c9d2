#include "tuner/model/graph/value_range.h"

#include "kernels/map/formula.h"
#include "kernels/map/rewrite.h"

namespace tiletune::model {
namespace {

// Of tensors that are looked through. What lies further back may be anything of its type.
constexpr int kMaxLookBack = 32;
constexpr ValueRange kAnything = {-HUGE_VAL, HUGE_VAL};

ValueRange Hull(std::initializer_list<double> values) {
  if (std::ranges::any_of(values, [](double x) { return std::isnan(x); })) return kAnything;
  return {std::min(values), std::max(values)};
}

ValueRange Product(const ValueRange& a, const ValueRange& b) {
  return Hull({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
}

ValueRange Either(const ValueRange& a, const ValueRange& b) {
  return Hull({a.low, a.high, b.low, b.high});
}

ValueRange Between(const Size& low, const Size& high) {
  return {static_cast<double>(low.low()), static_cast<double>(high.high())};
}

ValueRange RangeOfCall(const Term& call, const std::vector<ValueRange>& args) {
  using enum Function;
  const ValueRange& a = args.front();
  const ValueRange& b = args.back();
  switch (call.As<Call>()->function) {
    case kAdd: return Hull({a.low + b.low, a.high + b.high});
    case kSub: return Hull({a.low - b.high, a.high - b.low});
    case kMul: return Product(a, b);
    case kDiv: return b.low > 0 ? Product(a, {1 / b.high, 1 / b.low}) : kAnything;
    case kNegate: return {-a.high, -a.low};
    case kAbs: return {0, std::max(-a.low, a.high)};
    case kMin: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case kMax: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case kSelect: return Either(args[1], args[2]);
    case kCast: return a;
    case kFloor:
    case kRound: return {std::floor(a.low), std::ceil(a.high)};
    case kSigmoid: return {0, 1};
    case kTanh: return {-1, 1};
    default: return kAnything;
  }
}

// An integer that might not fit its type could wrap round to any other.
ValueRange WithinType(const ValueRange& range, Element element) {
  if (IsReal(element)) return range;
  const ValueRange type = element == Element::kBool
                              ? ValueRange{0, 1}
                              : ValueRange{TraitsOf(element).lowest, TraitsOf(element).highest};
  if (range.low < type.low || range.high > type.high) return type;
  return {std::floor(range.low), std::ceil(range.high)};
}

class RangeFinder {
 public:
  RangeFinder(const Graph& graph, Interpreter& constants) : graph_(graph), constants_(constants) {}

  ValueRange Of(const Term& value, int look_back) {
    std::map<Digest, ValueRange> known;
    for (const Term& part : Subterms(value)) {
      std::vector<ValueRange> args;
      for (const Term& arg : part.args()) args.push_back(known.at(arg.digest()));
      known.emplace(part.digest(), WithinType(OfPart(part, args, look_back), part.element()));
    }
    return known.at(value.digest());
  }

 private:
  ValueRange OfPart(const Term& part, const std::vector<ValueRange>& args, int look_back) {
    if (part.is_index()) return Between(part.bounds().low, part.bounds().high);
    if (const std::optional<double> literal = ValueOf(part)) return Hull({*literal});
    if (const auto* read = part.As<Read>()) return OfTensor(read->tensor, look_back);
    if (part.As<Guard>() != nullptr) return Either(args[1], args[2]);
    if (part.As<Call>() != nullptr) return RangeOfCall(part, args);
    const Function function = part.As<Reduction>()->function;
    if (function == Function::kAdd)
      return Product(args[0], Between(LengthOf(part), LengthOf(part)));
    return function == Function::kMul ? kAnything : args[0];
  }

  ValueRange OfTensor(int id, int look_back) {
    if (tensors_.contains(id)) return tensors_.at(id);
    ValueRange range = kAnything;
    if (graph_[id].is_constant && graph_[id].size() != 0) {
      const Tensor& tensor = *constants_.Compute(id);
      range = Hull({tensor.At(0)});
      for (size_t i = 1, size = tensor.size(); i < size; ++i)
        range = Either(range, Hull({tensor.At(i)}));
    } else if (const auto* map = graph_[id].As<Map>(); map != nullptr && look_back > 0) {
      range = Of(map->term, look_back - 1);
    }
    return tensors_[id] = range;
  }

  const Graph& graph_;
  Interpreter& constants_;
  std::map<int, ValueRange> tensors_;
};

}  // namespace

ValueRange RangeOf(const Graph& graph, Interpreter& constants, const Term& value) {
  return RangeFinder(graph, constants).Of(value, kMaxLookBack);
}

}  // namespace tiletune::model
