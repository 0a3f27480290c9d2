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

// Fields that are newer than the generated types.
constexpr int kDefaultAttributesField = 11;
constexpr int kFunctionOverloadField = 13;
constexpr int kNodeOverloadField = 8;

template <typename Message>
std::vector<std::string> NewerField(const Message& message, int number) {
  std::vector<std::string> values;
  for (int i = 0; i < message.unknown_fields().field_count(); ++i) {
    const google::protobuf::UnknownField& field = message.unknown_fields().field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      values.push_back(field.length_delimited());
  }
  return values;
}

std::string KeyOf(const std::string& domain, const std::string& name,
                  const std::vector<std::string>& overload) {
  return fmt::format("{}::{}:{}", domain, name, overload.empty() ? "" : overload.back());
}

bool HasSubgraphs(const onnx::FunctionProto& function) {
  return std::ranges::any_of(function.node(), [](const onnx::NodeProto& node) {
    return std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g);
  });
}

void BindAttributes(onnx::NodeProto& node, const onnx::NodeProto& call,
                    const onnx::FunctionProto& function) {
  std::map<std::string, onnx::AttributeProto> given;
  for (const std::string& encoded : NewerField(function, kDefaultAttributesField)) {
    if (onnx::AttributeProto usual; usual.ParseFromString(encoded)) given[usual.name()] = usual;
  }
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

// A function's body may use domains that the graph itself does not.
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

class Inliner {
 public:
  explicit Inliner(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& f : model.functions()) {
      if (HasSubgraphs(f)) continue;
      functions_[KeyOf(f.domain(), f.name(), NewerField(f, kFunctionOverloadField))] = &f;
    }
  }

  void Add(onnx::NodeProto node, Nodes& nodes, int depth) {
    const auto function =
        functions_.find(KeyOf(node.domain(), node.op_type(), NewerField(node, kNodeOverloadField)));
    if (depth > 0) bytes_ += node.ByteSizeLong() + sizeof node;
    if (depth > kMaxDepth || bytes_ > kMaxBytes)
      throw InputError("its function '{}' is recursive, or too large to inline", node.op_type());
    if (function == functions_.end()) return nodes.Add(std::move(node));
    Expand(node, *function->second, nodes, depth + 1);
  }

 private:
  void Expand(const onnx::NodeProto& call, const onnx::FunctionProto& function, Nodes& nodes,
              int depth) {
    const std::string prefix = fmt::format("{}#{}/", function.name(), ++calls_);
    std::map<std::string, std::string> names = {{"", ""}};
    for (int i = 0; i < function.input_size(); ++i)
      names[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    for (int i = 0; i < std::min(function.output_size(), call.output_size()); ++i) {
      if (!call.output(i).empty()) names[function.output(i)] = call.output(i);
    }
    for (onnx::NodeProto node : function.node()) {
      for (auto* tensors : {node.mutable_input(), node.mutable_output()}) {
        for (std::string& name : *tensors) name = names.emplace(name, prefix + name).first->second;
      }
      if (!node.name().empty()) node.set_name(prefix + node.name());
      BindAttributes(node, call, function);
      Add(std::move(node), nodes, depth);
    }
  }

  std::map<std::string, const onnx::FunctionProto*> functions_;
  int64_t calls_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

void InlineFunctions(onnx::ModelProto& model) {
  if (model.functions().empty()) return;
  AdoptOpsets(model);
  Inliner inliner(model);
  Nodes written;
  written.Swap(model.mutable_graph()->mutable_node());
  for (onnx::NodeProto& node : written)
    inliner.Add(std::move(node), *model.mutable_graph()->mutable_node(), 0);
}

}  // namespace tiletune::model
