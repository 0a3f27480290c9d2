// What the functions for operators do with axes, shapes and whole arrays.
#pragma once

#include "tuner/model/operators/op.h"

namespace tiletune::model {

// One that is negative counts from the end.
int ToAxis(int64_t axis, int rank);
// In the order given. None may be repeated.
std::vector<int> ToAxes(const Shape& axes, int rank);
// Those that the node names, of its first input.
std::vector<int> AxesOrAll(Op& op, size_t or_input = SIZE_MAX);
// From `first` up to `end`.
std::vector<int> AxisRange(int first, int end);

// An extent that a run decides is never stretched, so a run ends if it is not the other's equal.
Sizes Broadcast(Op& op, const Sizes& a, const Sizes& b);
Sizes Broadcast(Op& op, const Arrays& arrays);
void ExpectBroadcastsTo(Op& op, const Array& array, const Sizes& shape);

// The same for shapes that must be equal. Each extent is the one that says more.
Sizes ExpectSameShape(Op& op, const Sizes& a, const Sizes& b, const std::string& otherwise);
// The array in a shape that it must have, though that may be written otherwise.
Array Fitted(Op& op, const Array& x, const Sizes& shape, const std::string& otherwise);
// The same elements in the same order. A run in which their count differs ends.
Array Reshaped(Op& op, const Array& x, const Sizes& shape);
// One of so many equal parts. A run in which something is left over ends.
Size EachOf(Op& op, const Size& whole, int64_t parts, const std::string& otherwise);
// A run in which it would be negative ends.
Size AsExtent(Op& op, const Size& size);
Sizes AllExtents(Op& op, Sizes sizes);

// The list with one item replaced.
template <typename List>
List With(List list, int at, const typename List::value_type& item) {
  list.at(at) = item;
  return list;
}

// The items from `first` up to `end`.
template <typename List>
List Part(const List& list, int first, int end = INT32_MAX) {
  return {list.begin() + first, list.begin() + std::min<int64_t>(end, std::ssize(list))};
}

template <typename List>
List Joined(List first, const List& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <typename List>
List Inserted(List list, int at, const typename List::value_type& item) {
  list.insert(list.begin() + at, item);
  return list;
}

template <typename List>
List Without(List list, int at) {
  list.erase(list.begin() + at);
  return list;
}

// Those on either side of the axis, joined: (before, along, after).
Sizes Around(const Sizes& shape, int axis);
// For a table that is worked out entry by entry.
void CheckTableSize(int64_t entries);
// One that is not from 0 to `steps` ends the run.
void CheckLengths(Op& op, const Array& lengths, const Size& steps);
// By its number in ONNX.
Element ElementFor(int64_t onnx_type);

Tensor VectorOf(Element element, const std::vector<double>& values);
Array Filled(Op& op, Element element, const Sizes& shape, double value);
// As int64s.
Array Listed(Op& op, const Sizes& sizes);
// 0, 1, 2 and so on, as int32s, which compare faster than positions do.
Array Iota(Op& op, const Size& count);
Array Converted(Op& op, const Array& x, Element element);
// Halves as floats, and all else as it is.
Array Widened(Op& op, const Array& x);
// With the node's input added, if it has that one.
Array Plus(Op& op, const Array& x, size_t input);
// One of two ways to the same result. It is the plain one until a pass has chosen.
struct Form {
  std::string name;
  Array array;
};
Array DirectOr(Op& op, const std::string& site, const Form& plain,
               const std::function<Array()>& make_direct, bool prefers_direct);
// Marks the weights, so that attention can be found by them.
void MarkSoftmax(Op& op, const Array& weights, const Array& scores, bool is_safe);
// So many elements along an axis.
Array Sliced(Op& op, const Array& x, int axis, const Size& first, const Size& count);
// The extents must add up to the axis's.
Arrays SplitInto(Op& op, const Array& x, int axis, const Sizes& extents);
Array Concatenated(Op& op, const Arrays& parts, int axis);
// The axis moves, and the others keep their order.
Array Moved(Op& op, const Array& x, int from, int to);

// Axis i of the result is axis order[i] of x.
Array Transposed(Op& op, const Array& x, const std::vector<int>& order);

}  // namespace tiletune::model
