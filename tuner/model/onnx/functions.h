#pragma once

#include <onnx_format.pb.h>

namespace tiletune::model {

// Replaces each call of one of the model's own functions by its body. Throws InputError.
void InlineFunctions(onnx::ModelProto& model);

}  // namespace tiletune::model
