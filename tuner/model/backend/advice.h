// Where each node of a model has ended up, and why.
#pragma once

#include "tuner/model/backend/compile.h"

namespace tiletune::model {

struct NodeAdvice {
  std::string node;
  std::string type;
  // "vulkan", "cpu", "vulkan+cpu", or "none" if nothing is left of it to run.
  std::string backend;
  std::string reason;
};

// For each node of the graph as it was read.
std::vector<NodeAdvice> Advise(const OnnxGraph& onnx, const Compilation& compilation);

}  // namespace tiletune::model
