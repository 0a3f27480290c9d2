// What the functions for operators do with axes, shapes and whole arrays.
#pragma once

#include "tuner/model/operators/op.h"

namespace tiletune::model {

// One that is negative counts from the end.
int ToAxis(int64_t axis, int rank);
// In the order given. None may be repeated.
std::vector<int> ToAxes(const Shape& axes, int rank);
// From `first` up to `end`.
std::vector<int> AxisRange(int first, int end);

Shape Broadcast(const Shape& a, const Shape& b);
Shape Broadcast(const Arrays& arrays);
void ExpectBroadcastsTo(const Array& array, const Shape& shape);

// The list with one item replaced.
template <typename T>
std::vector<T> With(std::vector<T> list, int at, const std::type_identity_t<T>& item) {
  list.at(at) = item;
  return list;
}

// The items from `first` up to `end`.
template <typename T>
std::vector<T> Part(const std::vector<T>& list, int first, int end = INT32_MAX) {
  return {list.begin() + first, list.begin() + std::min<int64_t>(end, std::ssize(list))};
}

template <typename T>
std::vector<T> Joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <typename T>
std::vector<T> Inserted(std::vector<T> list, int at, const std::type_identity_t<T>& item) {
  list.insert(list.begin() + at, item);
  return list;
}

template <typename T>
std::vector<T> Without(std::vector<T> list, int at) {
  list.erase(list.begin() + at);
  return list;
}

// Those on either side of the axis, joined: (before, along, after).
Shape Around(const Shape& shape, int axis);
// For a table that is worked out entry by entry.
void CheckTableSize(int64_t entries);
// One that is not from 0 to `steps` ends the run.
void CheckLengths(Op& op, const Array& lengths, int64_t steps);
// By its number in ONNX.
Element ElementFor(int64_t onnx_type);

Tensor VectorOf(Element element, const std::vector<double>& values);
Array Filled(Op& op, Element element, const Shape& shape, double value);
// 0, 1, 2 and so on, as int32s, which compare faster than positions do.
Array Iota(Op& op, int64_t count);
Array Converted(Op& op, const Array& x, Element element);
// Halves as floats, and all else as it is.
Array Widened(Op& op, const Array& x);
// With the node's input added, if it has that one.
Array Plus(Op& op, const Array& x, size_t input);
// So many elements along an axis.
Array Sliced(Op& op, const Array& x, int axis, int64_t first, int64_t count);
// The extents must add up to the axis's.
Arrays SplitInto(Op& op, const Array& x, int axis, const Shape& extents);
Array Concatenated(Op& op, const Arrays& parts, int axis);
// The axis moves, and the others keep their order.
Array Moved(Op& op, const Array& x, int from, int to);

// Axis i of the result is axis order[i] of x.
Array Transposed(Op& op, const Array& x, const std::vector<int>& order);

}  // namespace tiletune::model
