#include "tuner/model/rules/pattern.h"

#include <cmath>

namespace tiletune::model::rules {
namespace {

using enum Pattern::Kind;

constexpr double kNumberTolerance = 1e-6;

// Each way to match is offered to `then`, until that accepts one.
class Matcher {
 public:
  using Then = std::function<bool(const Bindings&)>;

  Matcher(const OnnxGraph& graph, const FindProducer& producer_of)
      : graph_(graph), producer_of_(producer_of) {}

  bool Try(const Pattern& pattern, const std::string& tensor, Bindings bound,
           const Then& then) const {
    if (tensor.empty()) return false;
    if (!pattern.label.empty() && bound.emplace(pattern.label, tensor).first->second != tensor)
      return false;
    const Tensor* constant = graph_.Constant(tensor);
    switch (pattern.kind) {
      case kAny: return then(bound);
      case kKnown: return constant != nullptr && then(bound);
      case kNumber:
        return constant != nullptr && constant->size() == 1 &&
               std::abs(constant->At(0) / pattern.number - 1) < kNumberTolerance && then(bound);
      case kEither:
        return Try(pattern.parts[0], tensor, bound, then) ||
               Try(pattern.parts[1], tensor, bound, then);
      case kCall: return TryCall(pattern, tensor, bound, then);
    }
    return false;
  }

 private:
  bool TryCall(const Pattern& pattern, const std::string& tensor, const Bindings& bound,
               const Then& then) const {
    const Node* node = producer_of_(tensor);
    if (node == nullptr || node->outputs[0] != tensor || node->inputs.size() < pattern.parts.size())
      return false;
    if (!pattern.type.empty() && node->type != pattern.type) return false;
    if (TryEach(pattern.parts, node->inputs, bound, then)) return true;
    const std::vector<std::string> swapped(node->inputs.rbegin(), node->inputs.rend());
    return (pattern.type == "Add" || pattern.type == "Mul") &&
           TryEach(pattern.parts, swapped, bound, then);
  }

  bool TryEach(std::span<const Pattern> patterns, std::span<const std::string> tensors,
               const Bindings& bound, const Then& then) const {
    if (patterns.empty()) return then(bound);
    return Try(patterns[0], tensors[0], bound, [&](const Bindings& more) {
      return TryEach(patterns.subspan(1), tensors.subspan(1), more, then);
    });
  }

  const OnnxGraph& graph_;
  const FindProducer& producer_of_;
};

}  // namespace

Pattern Pattern::As(const std::string& name) const {
  Pattern labelled = *this;
  labelled.label = name;
  return labelled;
}

Pattern Any(const std::string& label) { return {kAny, label}; }
Pattern Known(const std::string& label) { return {kKnown, label}; }

Pattern Call(const std::string& type, std::vector<Pattern> inputs) {
  return {kCall, "", type, std::move(inputs)};
}

Pattern operator|(const Pattern& either, const Pattern& otherwise) {
  return {kEither, "", "", {either, otherwise}};
}
Pattern operator+(const Pattern& a, const Pattern& b) { return Call("Add", {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return Call("Sub", {a, b}); }
Pattern operator*(const Pattern& a, const Pattern& b) { return Call("Mul", {a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return Call("Div", {a, b}); }

std::optional<Bindings> Match(const Pattern& pattern, const std::string& tensor,
                              const OnnxGraph& graph, const FindProducer& producer_of) {
  std::optional<Bindings> found;
  Matcher(graph, producer_of).Try(pattern, tensor, {}, [&](const Bindings& bound) {
    found = bound;
    return true;
  });
  return found;
}

}  // namespace tiletune::model::rules
