// Computes a flow's values on the workstation, with none of the generated code: its constants when
// it is compiled, and all of it as the reference for a check.
#pragma once

#include "tuner/model/flow.h"

namespace tiletune::model {

class Interpreter {
 public:
  // The flow may grow, and must outlive this.
  explicit Interpreter(const Flow& flow) : flow_(flow) {}

  void Give(int value, Tensor tensor);

  // Throws InputError if an index is out of range. What it needed on the way is kept.
  SharedTensor Compute(int value);

 private:
  Tensor Compute(const Map& map) const;
  Tensor Compute(const Product& product) const;

  const Flow& flow_;
  std::map<int, SharedTensor> known_;
};

}  // namespace tiletune::model
