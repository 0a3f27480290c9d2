// Compares what a device makes of a model with a plain evaluation of the graph as it was imported:
// no rewrite, no fusion and none of the generated code.
#pragma once

#include "tuner/model/lower.h"
#include "tuner/model/model_bench.h"

namespace tiletune::model {

struct Difference {
  // The largest, as a share of the largest value that was expected. A NaN or an infinity that is
  // out of place makes it infinite, and so does any difference in integers that are not quantised
  // reals.
  double error = 0;
  // Where that is.
  std::string detail;
};

// They have one type and one size.
Difference CompareTensors(const Tensor& got, const Tensor& expected, bool is_quantised);

struct Departure {
  std::string node;
  std::string tensor;
  Difference difference;
};

class ModelCheck {
 public:
  // Throws InputError unless the graph has the package's inputs and outputs, and is supported.
  ModelCheck(Graph graph, const fb::ModelT& model, const Tensors& inputs);

  // It is wider where halves or quantised values are rounded along the way.
  double UsualTolerance() const;

  // Of the output that differs the most.
  Departure CompareOutputs(const Tensors& outputs);

  // The first layer whose result is beyond the tolerance, if any can be told.
  std::optional<Departure> FindFirstLayer(ModelBench& bench, double tolerance);

 private:
  const fb::ModelT& model_;
  std::unique_ptr<Lowered> reference_;
  bool is_quantised_ = false;
};

}  // namespace tiletune::model
