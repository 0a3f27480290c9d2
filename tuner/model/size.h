// How large a model is, as its file has it.
#pragma once

#include "tuner/model/lower.h"

namespace tiletune::model {

struct ModelSize {
  // By operator.
  std::map<std::string, int> nodes;
  int64_t parameters = 0;
  int64_t parameter_bytes = 0;
  // Twice the multiplications of the matrix products and convolutions whose shapes are known, at
  // the usual sizes.
  double flops = 0;
  bool are_flops_whole = true;
};

ModelSize MeasureModel(const OnnxGraph& graph, const Lowered& lowered);

}  // namespace tiletune::model
