// Between a OnnxGraph and an .onnx file. These throw InputError, naming the file.
#pragma once

#include <filesystem>

#include "tuner/model/onnx/graph.h"

namespace tiletune::model {

// Calls of the file's own functions are replaced by their bodies. A dimension with no name gets
// one, such as "x_dim0".
OnnxGraph ReadOnnx(const std::filesystem::path& path);

// Within the node's subgraphs.
void RenameCapture(Node& node, const std::string& from, const std::string& to);

void WriteOnnx(const OnnxGraph& graph, const std::filesystem::path& path);

// Weights that would take the file past protobuf's 2 GiB go into one beside it, named PATH.data.
std::optional<std::filesystem::path> ExternalDataFor(const OnnxGraph& graph,
                                                     const std::filesystem::path& path);
// Whether WriteOnnx made it.
bool IsOwnExternalData(const std::filesystem::path& path);

// Of ONNX's TensorProto.DataType. Empty for a type that is not supported.
std::optional<Element> ElementOfOnnx(int64_t data_type);
int OnnxTypeOf(Element element);
std::string NameOfOnnxType(int64_t data_type);

}  // namespace tiletune::model
