#include "kernels/map/term.h"

#include <set>

#include "kernels/map/encode.h"

namespace tiletune {

Term::Term(Kind kind, Element element, std::vector<Term> args, Bounds bounds) {
  Node node{std::move(kind), element, std::move(args), bounds};
  std::vector<int64_t> words = FieldsOf(node.kind);
  words.insert(words.end(),
               {static_cast<int64_t>(node.kind.index()), static_cast<int64_t>(element)});
  Encode(bounds.low, words);
  Encode(bounds.high, words);
  node.is_fixed = bounds.high.is_fixed() && SizesIn(node.kind).is_fixed();
  if (const auto* position = std::get_if<Position>(&node.kind)) node.axes = Only(position->axis);
  for (const Term& arg : node.args) {
    node.is_fixed = node.is_fixed && arg.is_fixed();
    node.axes |= arg.axes();
    node.reduced_axes |= arg.reduced_axes();
    words.push_back(static_cast<int64_t>(arg.digest().first));
    words.push_back(static_cast<int64_t>(arg.digest().second));
  }
  for (size_t i = 1; std::holds_alternative<Reduction>(node.kind) && i < node.args.size(); ++i) {
    node.axes &= ~node.args[i].axes();
    node.reduced_axes |= node.args[i].axes();
  }
  node.digest = DigestOf(BytesOf(words));
  node_ = std::make_shared<const Node>(std::move(node));
}

bool Term::Calls(Function function) const {
  return As<Call>() != nullptr && As<Call>()->function == function;
}

bool Term::is_index() const {
  return As<Position>() != nullptr || As<Linear>() != nullptr || As<Quotient>() != nullptr ||
         As<Lookup>() != nullptr;
}

Terms Subterms(const Term& term, const std::function<bool(const Term&)>& is_wanted) {
  std::set<Digest> seen;
  Terms found;
  const std::function<void(const Term&)> gather = [&](const Term& part) {
    if ((is_wanted && !is_wanted(part)) || !seen.insert(part.digest()).second) return;
    for (const Term& arg : part.args()) gather(arg);
    found.push_back(part);
  };
  gather(term);
  return found;
}

Terms TensorsRead(const Term& term) {
  std::set<int> seen;
  Terms reads;
  for (const Term& part : Subterms(term)) {
    if (part.As<Read>() != nullptr && seen.insert(part.As<Read>()->tensor).second)
      reads.push_back(part);
  }
  return reads;
}

double CountOperations(const Map& map) {
  constexpr double kCostOfApproximation = 10;
  double total = 0;
  for (const Term& part : Subterms(map.term)) {
    if (part.is_index() || part.As<Literal>() != nullptr) continue;
    const auto* call = part.As<Call>();
    double count = call != nullptr && call->function >= Function::kExp ? kCostOfApproximation : 1;
    for (int axis = 0; const Size& extent : map.shape)
      count *= part.Uses(axis++) ? Roughly(extent) : 1;
    for (size_t i = 1; part.As<Reduction>() != nullptr && i < part.args().size(); ++i)
      count *= Roughly(part[i].bounds().high + 1);
    total += part.As<Reduction>() != nullptr ? 2 * count : count;
  }
  return total;
}

Sizes SizesIn(const Term::Kind& kind) {
  if (const auto* linear = std::get_if<Linear>(&kind)) {
    Sizes sizes = linear->factors;
    sizes.insert(sizes.begin(), linear->constant);
    return sizes;
  }
  if (const auto* read = std::get_if<Read>(&kind)) return read->shape;
  if (const auto* quotient = std::get_if<Quotient>(&kind)) return {quotient->divisor};
  if (const auto* lookup = std::get_if<Lookup>(&kind)) return {lookup->extent};
  if (const auto* guard = std::get_if<Guard>(&kind)) return {guard->extent};
  return {};
}

std::map<int, Symbol> SymbolsIn(const Map& map) {
  std::map<int, Symbol> symbols = map.start.Symbols();
  const auto add = [&](const Sizes& sizes) {
    for (const Size& size : sizes) symbols.merge(size.Symbols());
  };
  add(map.shape);
  add(map.strides);
  for (const Term& part : Subterms(map.term, std::not_fn(&Term::is_fixed))) {
    add(SizesIn(part.kind()));
    add({part.bounds().high});
  }
  return symbols;
}

}  // namespace tiletune
