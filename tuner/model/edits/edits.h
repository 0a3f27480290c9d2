// Changes to a model's inputs and outputs, made of standard operators in its own opset.
#pragma once

#include "tuner/model/onnx/graph.h"

namespace tiletune::model {

class Editor;
using Words = std::vector<std::string>;

struct EditKind {
  std::string name;
  Words arguments;
  std::string help;
  // Returns a line that says what it has done.
  std::string (*apply)(Editor& editor, const Words& arguments);
};

const std::vector<EditKind>& EditKinds();

struct EditReport {
  // A line for each edit.
  Words done;
  Words warnings;
};

// Each is a kind's name and its arguments. They apply in order, except that a crop and a camera for
// one input are one edit. Throws InputError, naming the one at fault.
EditReport ApplyEdits(OnnxGraph& graph, std::vector<std::pair<std::string, Words>> edits);

// The kinds. For an image, the arguments are the input, the camera's options and the crop's, either
// of which may be empty.
std::string Rename(Editor& editor, const Words& arguments);
std::string Erase(Editor& editor, const Words& arguments);
std::string DescribeEdge(Editor& editor, const Words& arguments);
std::string DescribeModel(Editor& editor, const Words& arguments);
std::string TransposeEdge(Editor& editor, const Words& arguments);
std::string SplitEdge(Editor& editor, const Words& arguments);
std::string KeepLast(Editor& editor, const Words& arguments);
std::string RemoveAtEdges(Editor& editor, const Words& arguments);
std::string TakeImage(Editor& editor, const Words& arguments);

}  // namespace tiletune::model
