#pragma once

#include <onnx_format.pb.h>

namespace tiletune::model {

// A function's body may use domains that the graph itself does not. This imports them.
void AdoptOpsets(onnx::ModelProto& model);

// Replaces each call of one of the model's own functions by its body. Throws InputError.
void InlineFunctions(onnx::ModelProto& model);

}  // namespace tiletune::model
