// Computes a graph's values on the workstation, with none of the generated code: its constants when
// it is compiled, and all of it as the reference for a check.
#pragma once

#include "kernels/map/evaluate.h"
#include "tuner/model/graph/graph.h"

namespace tiletune::model {

class Interpreter {
 public:
  // The graph may grow, and must outlive this.
  explicit Interpreter(const Graph& graph) : graph_(graph) {}

  // One that knows only the constants and the inputs that this one does, and computes the rest so.
  Interpreter With(const Arithmetic& arithmetic) const;

  // Any value may be given, and is then not computed.
  void Give(int value, Tensor tensor);

  // Throws InputError if an index is out of range. What it needed on the way is kept.
  SharedTensor Compute(int value);

 private:
  Tensor ComputeMap(const Value& value) const;
  Tensor Compute(const KernelCall& call) const;

  const Graph& graph_;
  Arithmetic arithmetic_;
  std::map<int, SharedTensor> known_;
};

}  // namespace tiletune::model
