// What an edit works with: a graph's edges, and the means to add nodes. Everything here throws
// InputError, with a phrase that says what to change.
#pragma once

#include <set>

#include "common/error.h"
#include "tuner/model/onnx/graph.h"

namespace tiletune::model {

// An input or an output.
struct Edge {
  Declaration declared;
  bool is_input = false;
};

class Editor;

// A tensor in the graph, from which more can be made.
struct Wire {
  Editor* editor;
  std::string name;

  Wire Then(const std::string& type, const std::vector<Wire>& others = {},
            const std::map<std::string, Attribute>& attributes = {}) const;
  Wire As(Element element) const;
  // As ONNX has it, 0 keeps an extent and -1 takes what is left.
  Wire Reshaped(const Shape& shape) const;
  Wire Transposed(const Shape& order) const;
  Wire Take(int64_t axis, const Wire& indices) const;
  // The axis is dropped.
  Wire At(int64_t axis, int64_t index) const;
  Wire Summed(const Shape& axes) const;
};

// Numbers stand for floats.
Wire operator+(const Wire& a, const Wire& b);
Wire operator-(const Wire& a, const Wire& b);
Wire operator*(const Wire& a, const Wire& b);
Wire operator/(const Wire& a, const Wire& b);
Wire operator+(const Wire& a, double b);
Wire operator*(const Wire& a, double b);

// Of floats.
Wire Min(const Wire& a, const Wire& b);
Wire Max(const Wire& a, const Wire& b);
Wire Clamp(const Wire& x, double low, double high);

// Throws InputError.
void CheckIsNumeric(const Declaration& edge);

class Editor {
 public:
  explicit Editor(OnnxGraph& graph) : graph_(graph), names_(graph) {}

  OnnxGraph& graph() { return graph_; }

  // Throws unless there is one of that name. The second also needs it to be a tensor of a known
  // type and rank, which is not both an input and an output.
  Declaration& Declared(const std::string& name);
  Edge Find(const std::string& name);

  // The type and the shape that a tensor has, as far as they can be worked out.
  Declaration Infer(const std::string& tensor) const;

  std::vector<const Node*> ReadersOf(const std::string& tensor) const;

  // Among the nodes and the constants, and not in the lists of edges.
  void RenameTensor(const std::string& from, const std::string& to);

  // Makes the name free for a new edge, by renaming any tensor within that has it.
  void Claim(const std::string& name);

  // Gives the edge's tensor another name, which it returns, so that nodes can go in between.
  Wire Unplug(const std::string& name);

  // Puts these in the edge's place in its list.
  void Replace(const Edge& edge, const std::vector<Declaration>& with);

  // The names of what is added from now on start with this.
  void BeginScope(const std::string& name) { scope_ = name; }
  Wire Constant(Element element, const Shape& shape, const std::vector<double>& values);
  Wire Float(double value) { return Constant(Element::kF32, {}, {value}); }
  Wire Int(int64_t value) { return Constant(Element::kI32, {}, {static_cast<double>(value)}); }
  Wire Ints(const Shape& values);
  Wire Named(const std::string& tensor) { return {this, tensor}; }

  // A node with no outputs gets one, and one with no name gets that too.
  Wire Add(Node node);

  // The wire, which a node has just made, becomes the tensor of that name.
  void Plug(const Wire& wire, const std::string& name) { RenameTensor(wire.name, name); }

  // For an edge whose axes are about to change.
  void WarnOfStaleAxis(const Declaration& edge);

  std::vector<std::string> warnings;
  // The inputs that camera or crop has made.
  std::set<std::string> image_inputs;

 private:
  OnnxGraph& graph_;
  NameMaker names_;
  std::string scope_;
};

// How a description says that an edge is quantised. The sentence comes last.
inline constexpr std::string_view kQuantisedNote = "Quantised with scale ";

// "add --dim batch=N".
std::string AskForDims(const OnnxGraph& graph);

// "float32 [1, 3, 224, 224]".
std::string FormatType(const Declaration& declared);

Declaration Declare(const std::string& name, Element element, const std::vector<Dim>& dims,
                    const std::string& description = "");

}  // namespace tiletune::model
