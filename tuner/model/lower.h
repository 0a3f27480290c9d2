// From an ONNX graph to a graph of values, which is also how shapes are inferred.
#pragma once

#include "tuner/model/graph/interpreter.h"
#include "tuner/model/onnx/refusal.h"

namespace tiletune::model {

// A node that cannot be compiled.
struct Unsupported {
  std::string node;
  std::string type;
  std::string reason;
  Cause cause = Cause::kUnsupported;
  // For a size that only a run gives: the inputs that it hangs on.
  std::vector<std::string> inputs;
};

struct Lowered {
  Lowered() = default;
  Lowered(const Lowered&) = delete;

  // Where a node could not be lowered, what it reads is among the outputs.
  Graph graph;
  Interpreter constants{graph};
  // By tensor, for those whose shapes are known.
  std::map<std::string, int> values;
  std::vector<Unsupported> unsupported;

  // Null if its shape is not known.
  const Value* Find(const std::string& tensor) const;
};

// Goes as far as it can. What follows an unsupported node is lowered too, if the file declares the
// shapes of that node's outputs.
std::unique_ptr<Lowered> Lower(const OnnxGraph& onnx);

}  // namespace tiletune::model
