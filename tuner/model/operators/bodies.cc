// Operators whose work is a graph of their own.
#include <algorithm>

#include "tuner/model/operators/control.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

Arrays If(Op& op) {
  Expect(op[0].element == Element::kBool, "its condition is not a bool");
  const OnnxGraph& then = op.Subgraph("then_branch");
  const OnnxGraph& otherwise = op.Subgraph("else_branch");
  return Branch(op, op[0].As({}), [&](bool holds) {
    const OnnxGraph& body = holds ? then : otherwise;
    Arrays outputs = op.Call(body, {});
    // Optimum's merged decoders return an empty tensor for a cache that they have only read.
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i].items && outputs[i].size() == 0)
        outputs[i] = op.StateReadBy(body, i).value_or(outputs[i]);
    }
    return outputs;
  });
}

// As in ONNX Runtime, the body's condition counts even where the node has none.
Arrays Loop(Op& op) {
  const OnnxGraph& body = op.Subgraph("body");
  Arrays state = {op.Has(1) ? op[1].As({}) : Filled(op, Element::kBool, {}, 1)};
  for (size_t input = 2; input < op.input_count(); ++input) state.push_back(op.Any(input));
  Expect(body.inputs.size() == state.size() + 1 && body.outputs.size() >= state.size(),
         "its body's inputs and outputs do not suit it");
  // With no turn, the body need not make sense at these shapes.
  const bool is_skipped = op.Has(0) && op[0].only && op.KnownInt(0) <= 0;
  if (is_skipped && body.outputs.size() == state.size()) return Part(state, 1);
  const auto as_declared = [&](const Array& scalar, size_t input) {
    const auto& dims = body.inputs[input].dims;
    return scalar.As(dims && dims->size() == 1 ? Sizes{1} : Sizes());
  };
  const auto turn = [&](const Array& number, const Arrays& now) {
    Arrays next =
        op.Call(body, Joined({as_declared(number, 0), as_declared(now[0], 1)}, Part(now, 1)));
    Expect(!next[0].items && next[0].element == Element::kBool,
           "its body's condition is not a bool");
    return With(next, 0, next[0].As({}));
  };
  return Part(Iterate(op, op.Has(0) ? std::optional(op[0].As({})) : std::nullopt, state, turn), 1);
}

Arrays ScanAlong(Op& op, const Arrays& inputs, const char* directions) {
  const OnnxGraph& body = op.Subgraph("body");
  const int64_t scanned = op.Int("num_scan_inputs");
  const int carried =
      static_cast<int>(std::ssize(inputs) - std::clamp<int64_t>(scanned, 0, std::ssize(inputs)));
  const int64_t stacked = std::ssize(body.outputs) - carried;
  Expect(scanned > 0 && scanned <= std::ssize(inputs) && stacked >= 0,
         "its body's inputs and outputs do not suit it");
  const auto list = [&](const char* attribute, int64_t count) {
    const Shape values = op.Ints(attribute).value_or(Shape(count, 0));
    Expect(std::ssize(values) == count, "its {} does not have {} values", attribute, count);
    return values;
  };
  const Shape backwards = list(directions, scanned);
  Arrays sequences;
  for (const int64_t axis : list("scan_input_axes", scanned)) {
    const Array& x = inputs[carried + sequences.size()];
    sequences.push_back(Moved(op, x, ToAxis(axis, x.rank()), 0));
    op.ExpectEqual(sequences.back().shape[0], sequences[0].shape[0], "its inputs differ in length");
  }
  Arrays results =
      Repeat(op, sequences[0].shape[0], Part(inputs, 0, carried),
             [&](const Array& number, Arrays arguments) {
               for (size_t i = 0; const Array& x : sequences)
                 arguments.push_back(PartForTurn(op, x, 0, number, backwards[i++] != 0));
               return op.Call(body, arguments);
             });
  const Shape axes = list("scan_output_axes", stacked);
  const Shape prepends = list("scan_output_directions", stacked);
  for (size_t i = 0; Array & stack : std::span(results).subspan(carried)) {
    stack = Moved(op, prepends[i] != 0 ? Reversed(op, stack, 0) : stack, 0,
                  ToAxis(axes[i], stack.rank()));
    ++i;
  }
  return results;
}

// In opset 8 every tensor has a batch in front.
Arrays Scan(Op& op) {
  if (op.opset() > 8) return ScanAlong(op, op.All(), "scan_input_directions");
  Expect(!op.Has(0), Cause::kUnsupported, "its sequence_lens is not supported");
  const Size batch = op[1].shape[ToAxis(0, op[1].rank())];
  return Repeat(op, batch, {}, [&](const Array& number, const Arrays& /*none*/) {
    Arrays inputs;
    for (size_t i = 1; i < op.input_count(); ++i) {
      Expect(op[i].rank() > 0 && op[i].shape[0] == batch, "its inputs' batches differ");
      inputs.push_back(PartForTurn(op, op[i], 0, number));
    }
    return ScanAlong(op, inputs, "directions");
  });
}

}  // namespace

OperatorTable ControlOperators() {
  return {{"If", Discontinuous(If)}, {"Loop", Discontinuous(Loop)}, {"Scan", Discontinuous(Scan)}};
}

}  // namespace tiletune::model
