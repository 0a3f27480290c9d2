// Sequences and optional values. Both are known when the model is compiled, and leave no trace.
#include <algorithm>

#include "common/arithmetic.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

// Each item is a value of its own, and a formula may have them all.
constexpr int64_t kMaxItems = 4096;

void CheckLength(int64_t length) {
  Expect(length <= kMaxItems, Cause::kLimit, "it makes a sequence of over {} tensors", kMaxItems);
}

Array SequenceOf(Arrays items) {
  CheckLength(std::ssize(items));
  return {.items = std::make_shared<const Arrays>(std::move(items))};
}

// Usually the last, which for an insertion is after the last item.
int64_t PlaceIn(Op& op, size_t input, int64_t last) {
  const int64_t length = std::ssize(op.Sequence(0));
  const int64_t given = op.Has(input) ? op.KnownInt(input) : last;
  const int64_t place = given < 0 ? given + length : given;
  Expect(place >= 0 && place <= last, "a sequence of {} has no place {}", length, given);
  return place;
}

Arrays SequenceEmpty(Op& op) {
  op.Ignore("dtype");
  return {SequenceOf({})};
}

Arrays SequenceInsert(Op& op) {
  Arrays items = op.Sequence(0);
  items.insert(items.begin() + PlaceIn(op, 2, std::ssize(items)), op[1]);
  return {SequenceOf(std::move(items))};
}

Arrays SequenceErase(Op& op) {
  Arrays items = op.Sequence(0);
  items.erase(items.begin() + PlaceIn(op, 1, std::ssize(items) - 1));
  return {SequenceOf(std::move(items))};
}

Arrays SequenceAt(Op& op) {
  return {op.Sequence(0)[PlaceIn(op, 1, std::ssize(op.Sequence(0)) - 1)]};
}

Arrays SequenceLength(Op& op) {
  return {Filled(op, Element::kI64, {}, static_cast<double>(op.Sequence(0).size()))};
}

Arrays SplitToSequence(Op& op) {
  const Array& x = op[0];
  const int axis = ToAxis(op.Int("axis", 0), x.rank());
  const Size length = x.shape[axis];
  const bool is_even = !op.Has(1) || op[1].rank() == 0;
  Sizes extents = op.Has(1) ? AllExtents(op, op.RequiredExtents("split", 1, length)) : Sizes{1};
  // ONNX ignores keepdims if a size is given, but PyTorch's unbind relies on ONNX Runtime not to.
  const bool drops_axis = !op.Flag("keepdims", true) && is_even && extents[0] == 1;
  if (is_even) {
    const int64_t each = std::min(extents[0].fixed(), kMaxModelElements);
    Expect(each > 0, "its parts would be empty");
    CheckLength(CeilDiv(length.fixed(), each));
    extents.assign(length.fixed() / each, each);
    if (length % each != 0) extents.push_back(length % each);
  }
  Arrays items = SplitInto(op, x, axis, extents);
  if (drops_axis) {
    for (Array& item : items) item = item.As(Without(x.shape, axis));
  }
  return {SequenceOf(std::move(items))};
}

Arrays ConcatFromSequence(Op& op) {
  Arrays items = op.Sequence(0);
  Expect(!items.empty(), "its sequence is empty");
  const bool stacks = op.Flag("new_axis");
  const int axis = ToAxis(op.Int("axis"), items[0].rank() + (stacks ? 1 : 0));
  for (Array& item : items) {
    Expect(item.rank() >= axis, "its tensors differ in rank");
    if (stacks) item = item.As(Inserted(item.shape, axis, 1));
  }
  return {Concatenated(op, items, axis)};
}

Arrays SequenceMap(Op& op) {
  const OnnxGraph& body = op.Subgraph("body");
  const size_t length = op.Sequence(0).size();
  std::vector<Arrays> items(body.outputs.size());
  for (size_t place = 0; place < length; ++place) {
    Arrays arguments;
    for (size_t i = 0; i < op.input_count(); ++i) {
      Expect(!op.Any(i).items || op.Sequence(i).size() == length, "its sequences differ in length");
      arguments.push_back(op.Any(i).items ? op.Sequence(i)[place] : op[i]);
    }
    for (size_t i = 0; const Array& result : op.Call(body, arguments)) {
      Expect(!result.items, "its body gives a sequence");
      items[i++].push_back(result);
    }
  }
  Arrays sequences;
  std::ranges::transform(items, std::back_inserter(sequences), SequenceOf);
  return sequences;
}

Arrays OptionalOf(Op& op) {
  op.Ignore("type");
  Expect(op.Has(0), Cause::kUnsupported, "an optional with no value is not supported");
  return {op.Any(0)};
}

}  // namespace

OperatorTable SequenceOperators() {
  return {{"ConcatFromSequence", ConcatFromSequence},
          {"Optional", OptionalOf},
          {"OptionalGetElement", [](Op& op) { return Arrays{op.Any(0)}; }},
          {"OptionalHasElement",
           [](Op& op) { return Arrays{Filled(op, Element::kBool, {}, op.Has(0) ? 1 : 0)}; }},
          {"SequenceAt", SequenceAt},
          {"SequenceConstruct", [](Op& op) { return Arrays{SequenceOf(op.All())}; }},
          {"SequenceEmpty", SequenceEmpty},
          {"SequenceErase", SequenceErase},
          {"SequenceInsert", SequenceInsert},
          {"SequenceLength", SequenceLength},
          {"SequenceMap", Discontinuous(SequenceMap)},
          {"SplitToSequence", SplitToSequence}};
}

}  // namespace tiletune::model
