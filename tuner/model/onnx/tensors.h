// ONNX's tensors, whose values may be raw bytes, a list or a part of another file.
#pragma once

#include <onnx_format.pb.h>

#include <filesystem>
#include <set>

#include "tuner/model/onnx/graph.h"

namespace tiletune::model {

// Brings in the values if they are external. They must be in the folder of `model`, or below it.
// Throws InputError.
void LoadExternalData(onnx::TensorProto& proto, const std::filesystem::path& model,
                      std::set<std::filesystem::path>& files_read);

// Takes the values out of the proto, whose type is a supported one. Throws InputError.
Tensor TakeTensor(onnx::TensorProto& proto);

// Empty unless it is an int4 or a uint4.
std::optional<Nibbles> NibblesOf(const onnx::TensorProto& proto);
void DescribeNibbles(const Nibbles& nibbles, onnx::TensorProto& proto);

// All but the values.
void DescribeTensor(const Tensor& tensor, onnx::TensorProto& proto);

// A dimension with no name gets one.
Declaration DeclarationOf(const onnx::ValueInfoProto& info);

}  // namespace tiletune::model
