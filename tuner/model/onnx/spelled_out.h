// The rewrites make Gelu and LayerNormalization nodes, which older opsets lack. In a file of such
// an opset, each is a call of a function that spells it out.
#pragma once

#include "tuner/model/onnx/graph.h"

namespace tiletune::model {

inline constexpr const char* kOwnDomain = "tiletune";

struct SpelledOut {
  // It tells apart nodes whose attributes differ.
  std::string name;
  std::vector<std::string> inputs;
  // The last makes the output.
  std::vector<Node> nodes;
};

// Empty where the opset has the operator, or where no rewrite made the node.
std::optional<SpelledOut> SpellOut(const Node& node, int opset);

}  // namespace tiletune::model
