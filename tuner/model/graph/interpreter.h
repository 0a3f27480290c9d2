// Computes a graph's values on the workstation, with none of the generated code: its constants when
// it is compiled, and all of it as the reference for a check.
#pragma once

#include "kernels/map/evaluate.h"
#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// A loop whose turns are not known is taken to be endless after this long, here and on a device.
inline constexpr double kLoopSeconds = 30;

class Interpreter {
 public:
  // The graph may grow, and must outlive this.
  explicit Interpreter(const Graph& graph) : graph_(graph) {}

  // One that knows only the constants and the inputs that this one does, and computes the rest so.
  Interpreter With(const Arithmetic& arithmetic) const;

  // Any value may be given, and is then not computed. An input gives its symbols their values.
  void Give(int value, Tensor tensor);

  // Throws InputError if an index is out of range, and JobError if a loop does not end. What it
  // needed on the way is kept, but for large constants that it can compute again.
  SharedTensor Compute(int value);

  // For one that nothing measures.
  void Give(const Symbol& symbol, int64_t value) { given_[symbol.id] = value; }

  // In this run.
  Shape ShapeOf(const Sizes& shape);

 private:
  int64_t ValueOf(const Symbol& symbol);
  SymbolValues values() { return std::bind_front(&Interpreter::ValueOf, this); }
  Tensor ComputeStep(const Value& value);
  Tensor ComputeMap(const Value& value);
  Tensor ComputeCall(const Value& value);
  std::vector<SharedTensor> Run(const Value& control);
  std::vector<SharedTensor> RunLoop(const Value& loop, Interpreter& body,
                                    std::vector<SharedTensor> inputs) const;
  // Of a body: the outputs for these inputs.
  std::vector<SharedTensor> Call(const std::vector<SharedTensor>& inputs);
  // All but the constants and the inputs.
  void Forget();

  const Graph& graph_;
  Arithmetic arithmetic_;
  std::map<int, SharedTensor> known_;
  // By symbol.
  std::map<int, int64_t> given_;
  // That of the graph around a body.
  Interpreter* outer_ = nullptr;
  // By Control.
  std::map<int, std::vector<SharedTensor>> results_;
};

}  // namespace tiletune::model
