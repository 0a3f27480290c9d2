#include <algorithm>

#include "common/error.h"
#include "common/files.h"
#include "common/overloaded.h"
#include "tuner/model/onnx/onnx_file.h"
#include "tuner/model/onnx/spelled_out.h"
#include "tuner/model/onnx/tensors.h"

namespace tiletune::model {
namespace {

using Infos = google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>;

// The versions of the format that first have initializers that are not inputs, and functions.
constexpr int64_t kPlainInitializerVersion = 4;
constexpr int64_t kFunctionVersion = 8;

// This leaves room under protobuf's limit for the nodes.
constexpr size_t kMaxInternalBytes = 1900 << 20;
constexpr size_t kMinExternalBytes = 1024;
// It starts a file of external data, and keeps what follows aligned.
constexpr std::string_view kDataSignature =
    "The weights of an ONNX model, which tiletune wrote beside this.\n";
static_assert(kDataSignature.size() == 64);

void WriteAttribute(const Attribute& attribute, onnx::AttributeProto& proto) {
  const auto as = [&](onnx::AttributeProto::AttributeType type) -> onnx::AttributeProto& {
    proto.set_type(type);
    return proto;
  };
  std::visit(Overloaded{
                 [&](int64_t x) { as(proto.INT).set_i(x); },
                 [&](float x) { as(proto.FLOAT).set_f(x); },
                 [&](const std::string& x) { as(proto.STRING).set_s(x); },
                 [&](const std::vector<int64_t>& x) {
                   as(proto.INTS).mutable_ints()->Add(x.begin(), x.end());
                 },
                 [&](const std::vector<float>& x) {
                   as(proto.FLOATS).mutable_floats()->Add(x.begin(), x.end());
                 },
                 [&](const std::vector<std::string>& x) {
                   as(proto.STRINGS).mutable_strings()->Add(x.begin(), x.end());
                 },
                 [&](const SharedTensor& x) {
                   DescribeTensor(*x, *as(proto.TENSOR).mutable_t());
                   proto.mutable_t()->set_raw_data(x->bytes);
                 },
                 [&](const Opaque& x) { proto.ParseFromString(x.encoded); },
             },
             attribute);
}

void WriteNode(const Node& node, onnx::NodeProto& proto) {
  proto.ParseFromString(node.other_fields.value_or(""));
  const size_t colons = node.type.rfind("::");
  proto.set_op_type(colons == std::string::npos ? node.type : node.type.substr(colons + 2));
  if (colons != std::string::npos) proto.set_domain(node.type.substr(0, colons));
  proto.set_name(node.name);
  proto.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, attribute] : node.attributes) {
    onnx::AttributeProto& written = *proto.add_attribute();
    WriteAttribute(attribute, written);
    written.set_name(name);
  }
}

void Define(const SpelledOut& body, int opset, onnx::ModelProto& model) {
  const auto is_ours = [](const auto& x) { return x.domain() == kOwnDomain; };
  const auto is_this = [&](const auto& f) { return is_ours(f) && f.name() == body.name; };
  if (std::ranges::any_of(model.functions(), is_this)) return;
  if (std::ranges::none_of(model.opset_import(), is_ours)) {
    onnx::OperatorSetIdProto& ours = *model.add_opset_import();
    ours.set_domain(kOwnDomain);
    ours.set_version(1);
  }
  model.set_ir_version(std::max(model.ir_version(), kFunctionVersion));
  onnx::FunctionProto& function = *model.add_functions();
  function.set_domain(kOwnDomain);
  function.set_name(body.name);
  function.add_opset_import()->set_version(opset);
  function.mutable_input()->Add(body.inputs.begin(), body.inputs.end());
  function.add_output(body.nodes.back().outputs.front());
  for (const Node& node : body.nodes) WriteNode(node, *function.add_node());
}

// But for extents that have been given values.
bool HasSameAxes(const onnx::ValueInfoProto& info, const std::vector<Dim>& dims) {
  const auto suits = [](const Dim& before, const Dim& now) {
    return before == now ||
           (std::holds_alternative<std::string>(before) && std::holds_alternative<int64_t>(now));
  };
  const std::optional<std::vector<Dim>> before = DeclarationOf(info).dims;
  return before && std::ranges::equal(*before, dims, suits);
}

void ReplaceShape(onnx::TypeProto::Tensor& type, const Declaration& declared) {
  type.clear_shape();
  if (declared.dims) type.mutable_shape();
  for (const Dim& dim : declared.dims.value_or(std::vector<Dim>())) {
    auto& written = *type.mutable_shape()->add_dim();
    if (const auto* name = std::get_if<std::string>(&dim)) written.set_dim_param(*name);
  }
}

// What the file had of a tensor of the same name is kept, where the declaration does not say.
void Update(Infos& infos, const std::vector<Declaration>& declarations) {
  Infos updated;
  for (const Declaration& declared : declarations) {
    onnx::ValueInfoProto& info = *updated.Add();
    const auto old = std::ranges::find(infos, declared.name, &onnx::ValueInfoProto::name);
    if (old != infos.end()) info = *old;
    info.set_name(declared.name);
    declared.description.empty() ? info.clear_doc_string()
                                 : info.set_doc_string(declared.description);
    if (!declared.element) continue;
    onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
    type.set_elem_type(OnnxTypeOf(*declared.element));
    if (!declared.dims || !HasSameAxes(info, *declared.dims)) ReplaceShape(type, declared);
    for (int axis = 0; const Dim& dim : declared.dims.value_or(std::vector<Dim>())) {
      auto& written = *type.mutable_shape()->mutable_dim(axis++);
      if (const auto* extent = std::get_if<int64_t>(&dim)) written.set_dim_value(*extent);
    }
  }
  infos.Swap(&updated);
}

void WriteConstants(const OnnxGraph& graph, onnx::GraphProto& proto,
                    const std::filesystem::path& path, FileUpdate& update) {
  const std::optional<std::filesystem::path> data_path = ExternalDataFor(graph, path);
  std::vector<std::string_view> external = {kDataSignature};
  size_t offset = kDataSignature.size();
  for (const auto& [name, tensor] : graph.constants) {
    onnx::TensorProto& written = *proto.add_initializer();
    written.set_name(name);
    graph.nibbles.contains(name) ? DescribeNibbles(graph.nibbles.at(name), written)
                                 : DescribeTensor(*tensor, written);
    const size_t size = tensor->bytes.size();
    if (!data_path || size < kMinExternalBytes) {
      written.set_raw_data(tensor->bytes);
      continue;
    }
    written.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", data_path->filename().string()},
                                     {"offset", std::to_string(offset)},
                                     {"length", std::to_string(size)}}) {
      onnx::StringStringEntryProto& entry = *written.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    external.push_back(tensor->bytes);
    offset += size;
  }
  if (!data_path) return;
  update.AddInPieces(*data_path, [&](const Sink& sink) { std::ranges::for_each(external, sink); });
}

}  // namespace

void WriteOnnx(const OnnxGraph& graph, const std::filesystem::path& path) {
  onnx::ModelProto model;
  Require(model.ParseFromString(graph.shell), "a graph has lost the rest of its file");
  model.set_ir_version(std::max(model.ir_version(), kPlainInitializerVersion));
  if (model.opset_import().empty()) model.add_opset_import()->set_version(graph.opset);
  if (graph.description != model.doc_string()) model.set_doc_string(graph.description);
  onnx::GraphProto& proto = *model.mutable_graph();
  Update(*proto.mutable_input(), graph.inputs);
  Update(*proto.mutable_output(), graph.outputs);
  // What it says of a tensor that a rewrite has changed may no longer hold.
  proto.clear_value_info();
  for (const Node& node : graph.nodes) {
    const std::optional<SpelledOut> body = SpellOut(node, graph.opset);
    if (body) Define(*body, graph.opset, model);
    const auto call = [&] {
      return Node{
          fmt::format("{}::{}", kOwnDomain, body->name), node.inputs, node.outputs, {}, node.name};
    };
    WriteNode(body ? call() : node, *proto.add_node());
  }
  FileUpdate update;
  WriteConstants(graph, proto, path, update);
  if (model.ByteSizeLong() > INT32_MAX)
    throw InputError("the model would be over 2 GiB; export its constants as initializers");
  update.Add(path, model.SerializeAsString());
  update.Commit();
}

std::optional<std::filesystem::path> ExternalDataFor(const OnnxGraph& graph,
                                                     const std::filesystem::path& path) {
  size_t total = 0;
  for (const auto& [name, tensor] : graph.constants) total += tensor->bytes.size();
  if (total <= kMaxInternalBytes) return std::nullopt;
  return path.string() + ".data";
}

bool IsOwnExternalData(const std::filesystem::path& path) {
  // Under another name, its model may still be reading it.
  const std::string model =
      TryReadFile(std::filesystem::path(path).replace_extension()).value_or("");
  return ReadStart(path, kDataSignature.size()) == kDataSignature &&
         model.find(path.filename().string()) != std::string::npos;
}

}  // namespace tiletune::model
