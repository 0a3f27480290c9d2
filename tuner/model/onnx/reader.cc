#include <google/protobuf/stubs/logging.h>

#include <set>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "proto/package.h"
#include "tuner/model/onnx/functions.h"
#include "tuner/model/onnx/onnx_file.h"
#include "tuner/model/onnx/tensors.h"

namespace tiletune::model {
namespace {

namespace fs = std::filesystem;

// Protobuf's own limit.
constexpr uintmax_t kMaxFileBytes = INT32_MAX;

bool IsStandard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

onnx::ModelProto Parse(const fs::path& path) {
  std::error_code error;
  if (const uintmax_t size = fs::file_size(path, error); !error && size > kMaxFileBytes)
    throw InputError("'{}' is over 2 GiB; export it with external data", path.string());
  const std::string bytes = ReadFile(path);
  const google::protobuf::LogSilencer silence;
  onnx::ModelProto model;
  if (model.ParseFromString(bytes) && model.has_graph()) return model;
  if (bytes.starts_with("version https://git-lfs"))
    throw InputError("'{}' only points to a file in Git LFS; run git lfs pull", path.string());
  if (IsPackage(bytes))
    throw InputError("'{}' is a package; name the .onnx file that it came from", path.string());
  // Protobuf gives up at about twice that depth.
  if (google::protobuf::UnknownFieldSet fields; model.has_graph() && fields.ParseFromString(bytes))
    throw InputError("'{}' is damaged, or nests graphs more than {} deep; export it again",
                     path.string(), kMaxNesting);
  throw InputError("'{}' is not an ONNX model, or is cut short; copy or export it again",
                   path.string());
}

int OpsetOf(const onnx::ModelProto& model, const fs::path& path) {
  if (model.opset_import().empty()) {
    if (model.ir_version() < 3) return 1;
    throw InputError("cannot use '{}': it names no opset, and may be cut short; export it again",
                     path.string());
  }
  int64_t opset = kNewestOpset;
  for (const onnx::OperatorSetIdProto& set : model.opset_import()) {
    if (IsStandard(set.domain())) opset = set.version();
  }
  if (opset >= 1 && opset <= kNewestOpset) return static_cast<int>(opset);
  throw InputError(
      "'{0}' has opset {1}, and the newest that this tiletune knows is {2}; export it with opset "
      "{2} or lower, or upgrade tiletune",
      path.string(), opset, kNewestOpset);
}

struct ExternalTensors {
  void Load(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) {
    for (onnx::NodeProto& node : nodes) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) LoadExternalData(*attribute.mutable_t(), model, files);
        if (attribute.has_g()) Load(*attribute.mutable_g());
      }
    }
  }

  void Load(onnx::GraphProto& graph) {
    for (onnx::TensorProto& tensor : *graph.mutable_initializer())
      LoadExternalData(tensor, model, files);
    Load(*graph.mutable_node());
  }

  const fs::path& model;
  std::set<fs::path> files;
};

std::vector<std::string> CapturesOf(const OnnxGraph& graph) {
  std::set<std::string> reads;
  for (const Declaration& output : graph.outputs) reads.insert(output.name);
  for (const Node& node : graph.nodes)
    std::ranges::copy(node.Reads(), std::inserter(reads, reads.end()));
  for (const Declaration& input : graph.inputs) reads.erase(input.name);
  for (const Declaration& other : graph.others) {
    if (!other.element) reads.erase(other.name);
  }
  for (const auto& [name, tensor] : graph.constants) reads.erase(name);
  for (const Node& node : graph.nodes) {
    for (const std::string& output : node.outputs) reads.erase(output);
  }
  return {reads.begin(), reads.end()};
}

// `depth` counts the graphs around it.
OnnxGraph TakeGraph(onnx::GraphProto& proto, int depth);

Attribute TakeAttribute(onnx::AttributeProto& a, int depth) {
  switch (a.type()) {
    case onnx::AttributeProto::INT: return a.i();
    case onnx::AttributeProto::FLOAT: return a.f();
    case onnx::AttributeProto::STRING: return a.s();
    case onnx::AttributeProto::INTS: return std::vector<int64_t>(a.ints().begin(), a.ints().end());
    case onnx::AttributeProto::FLOATS:
      return std::vector<float>(a.floats().begin(), a.floats().end());
    case onnx::AttributeProto::STRINGS:
      return std::vector<std::string>(a.strings().begin(), a.strings().end());
    default: break;
  }
  if (a.has_t() && ElementOfOnnx(a.t().data_type()))
    return std::make_shared<const Tensor>(TakeTensor(*a.mutable_t()));
  Opaque opaque{depth == 0 ? a.SerializeAsString() : ""};
  if (a.has_g())
    opaque.graph = std::make_shared<const OnnxGraph>(TakeGraph(*a.mutable_g(), depth + 1));
  return opaque;
}

// PyTorch writes a Python list of the nested modules, and then the call: "['', 'a', 'a.b',
// 'conv']".
std::string ModuleOf(const onnx::NodeProto& proto) {
  for (const auto& entry : proto.metadata_props()) {
    if (entry.key() != "pkg.torch.onnx.name_scopes") continue;
    const std::vector<std::string> pieces = Split(entry.value(), '\'');
    if (pieces.size() >= 5) return pieces[pieces.size() - 4];
  }
  return "";
}

Node TakeNode(onnx::NodeProto& proto, int depth) {
  Node node{.type = (IsStandard(proto.domain()) ? "" : proto.domain() + "::") + proto.op_type(),
            .inputs = {proto.input().begin(), proto.input().end()},
            .outputs = {proto.output().begin(), proto.output().end()},
            .name = proto.name(),
            .module = ModuleOf(proto)};
  if (node.outputs.empty()) throw InputError("a {} node has no output", node.type);
  for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
    const Attribute& taken = node.attributes[attribute.name()] = TakeAttribute(attribute, depth);
    if (const auto* opaque = std::get_if<Opaque>(&taken); opaque != nullptr && opaque->graph)
      std::ranges::copy(opaque->graph->captures, std::back_inserter(node.captures));
  }
  proto.clear_domain();
  proto.clear_input();
  proto.clear_output();
  proto.clear_attribute();
  node.other_fields = proto.SerializeAsString();
  return node;
}

// Those that cannot be taken stay in the proto.
void TakeInitializers(onnx::GraphProto& proto, OnnxGraph& graph) {
  google::protobuf::RepeatedPtrField<onnx::TensorProto> tensors;
  tensors.Swap(proto.mutable_initializer());
  for (onnx::TensorProto& tensor : tensors) {
    const std::optional<Nibbles> nibbles = NibblesOf(tensor);
    if (nibbles) graph.nibbles[tensor.name()] = *nibbles;
    if (nibbles || ElementOfOnnx(tensor.data_type())) {
      graph.constants[tensor.name()] = std::make_shared<const Tensor>(TakeTensor(tensor));
    } else {
      graph.others.push_back({tensor.name(), NameOfOnnxType(tensor.data_type())});
      *proto.add_initializer() = std::move(tensor);
    }
  }
  for (const onnx::SparseTensorProto& sparse : proto.sparse_initializer())
    graph.others.push_back({sparse.values().name(), "sparse tensor"});
}

OnnxGraph TakeGraph(onnx::GraphProto& proto, int depth) {
  if (depth > kMaxNesting) throw InputError("it nests graphs more than {} deep", kMaxNesting);
  OnnxGraph graph;
  TakeInitializers(proto, graph);
  // Older files list their initializers as inputs too.
  std::set<std::string> initializers;
  for (const auto& [name, tensor] : graph.constants) initializers.insert(name);
  for (const Declaration& other : graph.others) initializers.insert(other.name);
  for (const onnx::ValueInfoProto& input : proto.input()) {
    if (!initializers.contains(input.name())) graph.inputs.push_back(DeclarationOf(input));
  }
  for (const onnx::ValueInfoProto& output : proto.output())
    graph.outputs.push_back(DeclarationOf(output));
  for (const onnx::ValueInfoProto& info : proto.value_info()) {
    if (Declaration declared = DeclarationOf(info); declared.element)
      graph.others.push_back(declared);
  }
  if (graph.outputs.empty()) throw InputError("it has no outputs");
  for (onnx::NodeProto& node : *proto.mutable_node()) graph.nodes.push_back(TakeNode(node, depth));
  if (depth > 0) graph.captures = CapturesOf(graph);
  SortNodes(graph);
  proto.clear_node();
  return graph;
}

void ForEachName(onnx::GraphProto& graph, const std::function<void(std::string&)>& visit) {
  for (auto* infos : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (onnx::ValueInfoProto& info : *infos) visit(*info.mutable_name());
  }
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) visit(*tensor.mutable_name());
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    std::ranges::for_each(*node.mutable_input(), visit);
    std::ranges::for_each(*node.mutable_output(), visit);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) ForEachName(*attribute.mutable_g(), visit);
    }
  }
}

}  // namespace

void RenameCapture(Node& node, const std::string& from, const std::string& to) {
  for (auto& [name, attribute] : node.attributes) {
    const auto* opaque = std::get_if<Opaque>(&attribute);
    if (opaque == nullptr || !opaque->graph) continue;
    onnx::AttributeProto proto;
    Require(proto.ParseFromString(opaque->encoded), "a subgraph has lost its encoding");
    ForEachName(*proto.mutable_g(), [&](std::string& tensor) {
      if (tensor == to)
        throw InputError("a subgraph of '{}' already has a '{}'; choose another name", node.Label(),
                         to);
      if (tensor == from) tensor = to;
    });
    attribute = TakeAttribute(proto, 0);
  }
  std::ranges::replace(node.captures, from, to);
}

OnnxGraph ReadOnnx(const fs::path& path) {
  onnx::ModelProto model = Parse(path);
  if (!model.opset_import().empty()) AdoptOpsets(model);
  const int opset = OpsetOf(model, path);
  try {
    ExternalTensors external{path};
    for (onnx::FunctionProto& function : *model.mutable_functions())
      external.Load(*function.mutable_node());
    external.Load(*model.mutable_graph());
    InlineFunctions(model);
    OnnxGraph graph = TakeGraph(*model.mutable_graph(), 0);
    graph.opset = opset;
    graph.description = model.doc_string();
    graph.shell = model.SerializeAsString();
    graph.external_data.assign(external.files.begin(), external.files.end());
    return graph;
  } catch (const InputError& error) {
    throw InputError("cannot use '{}': {}; export it again", path.string(), error.what());
  }
}

}  // namespace tiletune::model
