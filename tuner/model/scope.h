// The tensors of one ONNX graph, by name, as its nodes are lowered one by one.
#pragma once

#include "tuner/model/operators/op.h"

namespace tiletune::model {

class Scope {
 public:
  // Of a model's main graph.
  Scope(const OnnxGraph& onnx, Graph& graph, Interpreter& constants);
  Scope(const Scope&) = delete;

  // Null if it is not known, here or in a graph around this one.
  const Array* Find(const std::string& tensor) const;
  void Define(const std::string& tensor, int value);

  // Leaves the outputs unknown if an input is. Throws Refusal, which names the node at fault.
  void Lower(const Node& node);

  // The first that the file makes of the tensor, if any.
  const Declaration* DeclarationOf(const std::string& tensor) const;

 private:
  Scope(const OnnxGraph& onnx, const Lowering& lowering, Scope* outer, std::string prefix);

  void LowerOrThrow(const Node& node);
  Array Named(Op& op, Array result, const std::string& tensor, int first_new);
  Arrays Call(const Node& node, const OnnxGraph& body, const Arrays& arguments);

  Lowering lowering_;
  Scope* const outer_;
  // Of the names that its values get, which tells them from those of the main graph.
  const std::string prefix_;
  std::map<std::string, Array> arrays_;
  std::map<std::string, const Declaration*> declared_;
  // Of the main graph: how many nodes its bodies have had, each time over.
  int64_t inner_nodes_ = 0;
};

}  // namespace tiletune::model
