#pragma once

#include "proto/model_package.h"
#include "tuner/model/onnx/graph.h"

namespace tiletune::model {

// Tells each layer its module and the operators that it stands for, so that a profile can speak in
// the model's terms. They are found by walking back from its tensor to those of other layers.
void NameOperators(std::vector<fb::LayerT>& layers, const OnnxGraph& onnx);

}  // namespace tiletune::model
