#include "kernels/map/term.h"

#include <set>

#include "kernels/map/encode.h"

namespace tiletune {

Term::Term(Kind kind, Element element, std::vector<Term> args, Bounds bounds) {
  Node node{std::move(kind), element, std::move(args), bounds};
  std::vector<int64_t> words = FieldsOf(node.kind);
  words.insert(words.end(), {static_cast<int64_t>(node.kind.index()), static_cast<int64_t>(element),
                             bounds.low, bounds.high});
  if (const auto* position = std::get_if<Position>(&node.kind)) node.axes = Only(position->axis);
  for (const Term& arg : node.args) {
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
    for (int axis = 0; const int64_t extent : map.shape)
      count *= part.Uses(axis++) ? static_cast<double>(extent) : 1;
    for (size_t i = 1; part.As<Reduction>() != nullptr && i < part.args().size(); ++i)
      count *= static_cast<double>(part[i].bounds().high + 1);
    total += part.As<Reduction>() != nullptr ? 2 * count : count;
  }
  return total;
}

}  // namespace tiletune
