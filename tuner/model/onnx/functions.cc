#include "tuner/model/onnx/functions.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/error.h"

namespace tiletune::model {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// Functions that call each other twice over grow without end.
constexpr int kMaxDepth = 64;
constexpr size_t kMaxBytes = 256 << 20;

std::string KeyOf(const std::string& domain, const std::string& name, const std::string& overload) {
  return fmt::format("{}::{}:{}", domain, name, overload);
}

void BindAttributes(onnx::NodeProto& node, const onnx::NodeProto& call,
                    const onnx::FunctionProto& function) {
  std::map<std::string, onnx::AttributeProto> given;
  for (const onnx::AttributeProto& usual : function.attribute_proto()) given[usual.name()] = usual;
  for (const onnx::AttributeProto& attribute : call.attribute())
    given[attribute.name()] = attribute;
  google::protobuf::RepeatedPtrField<onnx::AttributeProto> written;
  written.Swap(node.mutable_attribute());
  for (const onnx::AttributeProto& attribute : written) {
    const std::string& reference = attribute.ref_attr_name();
    if (!reference.empty() && !given.contains(reference)) continue;
    onnx::AttributeProto& bound = *node.add_attribute();
    bound = reference.empty() ? attribute : given.at(reference);
    bound.set_name(attribute.name());
  }
}

// One call of a function, which makes the body's names and attributes the caller's.
class Instance {
 public:
  Instance(const onnx::NodeProto& call, const onnx::FunctionProto& function, int64_t number)
      : call_(call), function_(function), prefix_(fmt::format("{}#{}/", function.name(), number)) {
    for (int i = 0; i < function.input_size(); ++i)
      names_[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    for (int i = 0; i < std::min(function.output_size(), call.output_size()); ++i) {
      if (!call.output(i).empty()) names_[function.output(i)] = call.output(i);
    }
  }

  // A subgraph that the caller passes is already in the caller's terms, and so is bound last.
  void Adapt(onnx::NodeProto& node) {
    for (auto* tensors : {node.mutable_input(), node.mutable_output()}) {
      for (std::string& name : *tensors) Rename(name);
    }
    if (!node.name().empty()) node.set_name(prefix_ + node.name());
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) Adapt(*attribute.mutable_g());
    }
    BindAttributes(node, call_, function_);
  }

 private:
  void Adapt(onnx::GraphProto& graph) {
    for (auto* infos :
         {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (onnx::ValueInfoProto& info : *infos) Rename(*info.mutable_name());
    }
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) Rename(*tensor.mutable_name());
    for (onnx::NodeProto& node : *graph.mutable_node()) Adapt(node);
  }

  void Rename(std::string& name) { name = names_.emplace(name, prefix_ + name).first->second; }

  const onnx::NodeProto& call_;
  const onnx::FunctionProto& function_;
  const std::string prefix_;
  std::map<std::string, std::string> names_ = {{"", ""}};
};

class Inliner {
 public:
  explicit Inliner(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& f : model.functions())
      functions_[KeyOf(f.domain(), f.name(), f.overload())] = &f;
  }

  void Inline(onnx::GraphProto& graph, int depth) {
    Nodes written;
    written.Swap(graph.mutable_node());
    for (onnx::NodeProto& node : written) Add(std::move(node), *graph.mutable_node(), depth);
  }

 private:
  void Add(onnx::NodeProto node, Nodes& nodes, int depth) {
    if (depth > 0) bytes_ += node.ByteSizeLong() + sizeof node;
    if (depth > kMaxDepth || bytes_ > kMaxBytes)
      throw InputError("its function '{}' is recursive, or too large to inline", node.op_type());
    const auto function = functions_.find(KeyOf(node.domain(), node.op_type(), node.overload()));
    if (function == functions_.end()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) Inline(*attribute.mutable_g(), depth);
      }
      return nodes.Add(std::move(node));
    }
    Instance instance(node, *function->second, ++calls_);
    for (onnx::NodeProto inner : function->second->node()) {
      instance.Adapt(inner);
      Add(std::move(inner), nodes, depth + 1);
    }
  }

  std::map<std::string, const onnx::FunctionProto*> functions_;
  int64_t calls_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

void AdoptOpsets(onnx::ModelProto& model) {
  const auto domain_of = [](const onnx::OperatorSetIdProto& set) {
    return set.domain() == "ai.onnx" ? "" : set.domain();
  };
  std::set<std::string> domains;
  for (const onnx::OperatorSetIdProto& set : model.opset_import()) domains.insert(domain_of(set));
  for (const onnx::FunctionProto& function : model.functions()) {
    for (const onnx::OperatorSetIdProto& set : function.opset_import()) {
      if (domains.insert(domain_of(set)).second) *model.add_opset_import() = set;
    }
  }
}

void InlineFunctions(onnx::ModelProto& model) {
  if (model.functions().empty()) return;
  Inliner(model).Inline(*model.mutable_graph(), 0);
}

}  // namespace tiletune::model
