#include "tuner/model/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/text.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::model {
namespace {

namespace fs = std::filesystem;

struct OnnxType {
  std::string_view name;
  std::optional<Element> element;
};

// By number.
constexpr std::array kTypes = std::to_array<OnnxType>({{"undefined"},
                                                       {"float32", Element::kF32},
                                                       {"uint8", Element::kU8},
                                                       {"int8", Element::kI8},
                                                       {"uint16", Element::kU16},
                                                       {"int16", Element::kI16},
                                                       {"int32", Element::kI32},
                                                       {"int64", Element::kI64},
                                                       {"string"},
                                                       {"bool", Element::kBool},
                                                       {"float16", Element::kF16},
                                                       {"float64", Element::kF64},
                                                       {"uint32", Element::kU32},
                                                       {"uint64", Element::kU64},
                                                       {"complex64"},
                                                       {"complex128"},
                                                       {"bfloat16"},
                                                       {"float8e4m3fn"},
                                                       {"float8e4m3fnuz"},
                                                       {"float8e5m2"},
                                                       {"float8e5m2fnuz"},
                                                       {"uint4"},
                                                       {"int4"},
                                                       {"float4e2m1"},
                                                       {"float8e8m0"},
                                                       {"uint2"},
                                                       {"int2"},
                                                       {"float6e2m3"},
                                                       {"float6e3m2"}});

// A list holds narrow values, and the bits of halves, in the low end of wider ones.
template <typename T>
std::string LowBytes(const google::protobuf::RepeatedField<T>& list, int bytes) {
  std::string packed;
  for (const T& value : list) packed.append(reinterpret_cast<const char*>(&value), bytes);
  return packed;
}

std::string ListedBytes(const onnx::TensorProto& proto, Element element) {
  const int bytes = TraitsOf(element).bytes;
  switch (element) {
    case Element::kF32: return LowBytes(proto.float_data(), bytes);
    case Element::kF64: return LowBytes(proto.double_data(), bytes);
    case Element::kI64: return LowBytes(proto.int64_data(), bytes);
    case Element::kU32:
    case Element::kU64: return LowBytes(proto.uint64_data(), bytes);
    default: return LowBytes(proto.int32_data(), bytes);
  }
}

bool IsWithin(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

// A model that is itself a link, as in a download cache, may have its data beside its target.
fs::path FindData(const std::string& location, const fs::path& model) {
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
  std::error_code error;
  const fs::path file = fs::weakly_canonical(folder / location, error);
  const bool is_named_within =
      fs::path(location).is_relative() && IsWithin((folder / location).lexically_normal(), folder);
  if (!is_named_within ||
      (!error && !IsWithin(file, folder) && !IsWithin(file, fs::canonical(model).parent_path()))) {
    throw InputError("its external data '{}' is outside the model's folder", location);
  }
  if (!fs::is_regular_file(file, error))
    throw InputError("its external data '{}' is missing from the model's folder", location);
  return file;
}

}  // namespace

std::optional<Element> ElementOfOnnx(int64_t data_type) {
  return data_type >= 0 && data_type < std::ssize(kTypes) ? kTypes[data_type].element
                                                          : std::nullopt;
}

int OnnxTypeOf(Element element) {
  return static_cast<int>(std::ranges::find(kTypes, element, &OnnxType::element) - kTypes.begin());
}

std::string NameOfOnnxType(int64_t data_type) {
  return data_type >= 0 && data_type < std::ssize(kTypes) ? std::string(kTypes[data_type].name)
                                                          : fmt::format("type {}", data_type);
}

void LoadExternalData(onnx::TensorProto& proto, const fs::path& model,
                      std::set<fs::path>& files_read) {
  if (proto.data_location() != onnx::TensorProto::EXTERNAL) return;
  std::map<std::string, std::string> keys = {{"offset", "0"}};
  for (const auto& entry : proto.external_data()) keys[entry.key()] = entry.value();
  const fs::path file = FindData(keys["location"], model);
  files_read.insert(file);
  const auto size = static_cast<int64_t>(fs::file_size(file));
  const int64_t offset = ParseInteger(keys["offset"]).value_or(-1);
  const Shape shape(proto.dims().begin(), proto.dims().end());
  CheckTensorShape(shape);
  const std::optional<Element> element = ElementOfOnnx(proto.data_type());
  int64_t length = element ? ElementCount(shape) * TraitsOf(*element).bytes : size - offset;
  if (NibblesOf(proto)) length = CeilDiv(ElementCount(shape), 2);
  if (keys.contains("length")) length = std::min(length, ParseInteger(keys["length"]).value_or(-1));
  if (offset < 0 || length < 0 || length > size - offset)
    throw InputError("tensor '{}' runs past the end of '{}'", proto.name(), keys["location"]);
  std::string& bytes = *proto.mutable_raw_data();
  bytes.resize(length);
  if (!std::ifstream(file, std::ios::binary).seekg(offset).read(bytes.data(), length))
    throw InputError("its external data '{}' cannot be read", keys["location"]);
  proto.clear_external_data();
  proto.clear_data_location();
}

Tensor TakeTensor(onnx::TensorProto& proto) {
  const Shape shape(proto.dims().begin(), proto.dims().end());
  CheckTensorShape(shape);
  Tensor tensor = NibblesOf(proto) ? Tensor{Element::kU8, {CeilDiv(ElementCount(shape), 2)}}
                                   : Tensor{ElementOfOnnx(proto.data_type()).value(), shape};
  tensor.bytes = proto.raw_data().empty() ? ListedBytes(proto, tensor.element)
                                          : std::move(*proto.mutable_raw_data());
  const size_t expected = tensor.size() * TraitsOf(tensor.element).bytes;
  if (tensor.bytes.size() != expected) {
    throw InputError("tensor '{}' has {} bytes, which is not the size of a {} {}: that is {}",
                     proto.name(), tensor.bytes.size(), NameOfOnnxType(proto.data_type()),
                     FormatDims(shape), expected);
  }
  return tensor;
}

std::optional<Nibbles> NibblesOf(const onnx::TensorProto& proto) {
  const bool is_signed = proto.data_type() == onnx::TensorProto::INT4;
  if (!is_signed && proto.data_type() != onnx::TensorProto::UINT4) return std::nullopt;
  return Nibbles{is_signed, {proto.dims().begin(), proto.dims().end()}};
}

void DescribeNibbles(const Nibbles& nibbles, onnx::TensorProto& proto) {
  proto.set_data_type(nibbles.is_signed ? onnx::TensorProto::INT4 : onnx::TensorProto::UINT4);
  proto.mutable_dims()->Add(nibbles.shape.begin(), nibbles.shape.end());
}

void DescribeTensor(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(OnnxTypeOf(tensor.element));
  proto.mutable_dims()->Add(tensor.shape.begin(), tensor.shape.end());
}

Declaration DeclarationOf(const onnx::ValueInfoProto& info) {
  if (!info.type().has_tensor_type())
    return {.name = info.name(), .type = "non-tensor", .description = info.doc_string()};
  const onnx::TypeProto::Tensor& type = info.type().tensor_type();
  Declaration declared{info.name(), NameOfOnnxType(type.elem_type()),
                       ElementOfOnnx(type.elem_type()), std::nullopt, info.doc_string()};
  if (!type.has_shape()) return declared;
  declared.dims.emplace();
  for (const auto& dim : type.shape().dim()) {
    const std::string name(Trim(dim.dim_param()));
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      declared.dims->emplace_back(dim.dim_value());
    } else {
      const bool is_named = !name.empty() && name != "?";
      declared.dims->emplace_back(
          is_named ? name : fmt::format("{}_dim{}", info.name(), declared.dims->size()));
    }
  }
  return declared;
}

}  // namespace tiletune::model
