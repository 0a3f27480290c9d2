// A pattern is a small expression over operators, such as Call("Relu", {x + Known("bias")}).
#pragma once

#include <functional>

#include "tuner/model/onnx/graph.h"

namespace tiletune::model::rules {

struct Pattern {
  enum class Kind : uint8_t { kAny, kKnown, kNumber, kCall, kEither };

  // Matches a constant with one element, which is the number to a float's precision.
  // NOLINTNEXTLINE(google-explicit-constructor): lets patterns read plainly.
  Pattern(double its_number) : kind(Kind::kNumber), number(its_number) {}
  Pattern(Kind its_kind, std::string its_label, std::string its_type = "",
          std::vector<Pattern> its_parts = {})
      : kind(its_kind),
        label(std::move(its_label)),
        type(std::move(its_type)),
        parts(std::move(its_parts)) {}

  // The same, with a label for the tensor that it matches.
  Pattern As(const std::string& name) const;

  Kind kind;
  std::string label;
  std::string type;
  std::vector<Pattern> parts;
  double number = 0;
};

// A label that is used twice must match the same tensor.
Pattern Any(const std::string& label = "");
Pattern Known(const std::string& label = "");

// The first output of a node, whose first inputs match. Those of Add and Mul may be swapped. An
// empty type matches any.
Pattern Call(const std::string& type, std::vector<Pattern> inputs = {});

Pattern operator|(const Pattern& either, const Pattern& otherwise);
Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);

// Tensors by label.
using Bindings = std::map<std::string, std::string>;

// The node that makes a tensor, or null.
using FindProducer = std::function<const Node*(const std::string&)>;

std::optional<Bindings> Match(const Pattern& pattern, const std::string& tensor,
                              const OnnxGraph& graph, const FindProducer& producer_of);

}  // namespace tiletune::model::rules
