// LSTM, GRU and RNN. The input's product is one matmul for all the steps, ahead of the loop.
#include <deque>

#include "tuner/model/operators/control.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/products.h"

namespace tiletune::model {
namespace {

enum Port : uint8_t { kX, kW, kR, kBiases, kLengths, kFirstState, kPeepholes = 7 };

// The rows times some gates of W or of R, which have a direction's gates one after another.
using Project =
    std::function<Array(const Array& rows, Port weight, int64_t first_gate, int64_t gates)>;

// What a step of one direction works with.
struct Cell {
  // The state times some of R's gates, with their bias.
  Array Recur(const Array& state, int64_t first_gate, int64_t count) const {
    return project(state, kR, direction * gates + first_gate, count);
  }
  Array Gate(const Array& all, int64_t gate) const {
    return Sliced(op, all, 1, gate * hidden, hidden);
  }
  Array Make(const Formula& formula) const { return op.Make({batch, hidden}, formula); }
  Array Activate(size_t which, const Formula& formula) const {
    return activations[which](Make([&](const Terms& at) {
      const Term x = formula(at);
      return clip ? Min(Max(x, Like(x, -*clip)), Like(x, *clip)) : x;
    }));
  }

  Op& op;
  Project project;
  Size batch;
  int64_t hidden;
  int64_t gates;
  int64_t direction;
  std::optional<float> clip;
  std::vector<Activation> activations;
};

struct Kind {
  int64_t gates;
  int states;
  std::vector<std::string> activations;
  // From the input's gates and the state to the next state, which starts with the output.
  Arrays (*step)(const Cell& cell, const Array& x, const Arrays& state);
};

Arrays StepRnn(const Cell& cell, const Array& x, const Arrays& state) {
  const Array h = cell.Recur(state[0], 0, 1);
  return {cell.Activate(0, [&](const Terms& at) { return x(at) + h(at); })};
}

// The gates are update, reset and candidate.
Arrays StepGru(const Cell& cell, const Array& x, const Arrays& state) {
  const bool resets_last = cell.op.Flag("linear_before_reset");
  const Array h = cell.Recur(state[0], 0, resets_last ? 3 : 2);
  const auto gate = [&](int64_t which) {
    return cell.Activate(
        0, [&](const Terms& at) { return cell.Gate(x, which)(at) + cell.Gate(h, which)(at); });
  };
  const Array update = gate(0);
  const Array reset = gate(1);
  const auto after_reset = [&](const Array& values) {
    return cell.Make([&](const Terms& at) { return reset(at) * values(at); });
  };
  const Array recalled =
      resets_last ? after_reset(cell.Gate(h, 2)) : cell.Recur(after_reset(state[0]), 2, 1);
  const Array candidate =
      cell.Activate(1, [&](const Terms& at) { return cell.Gate(x, 2)(at) + recalled(at); });
  return {cell.Make([&](const Terms& at) {
    return (1 - update(at)) * candidate(at) + update(at) * state[0](at);
  })};
}

// The gates are input, output, forget and candidate.
Arrays StepLstm(const Cell& cell, const Array& x, const Arrays& state) {
  Op& op = cell.op;
  const Array h = cell.Recur(state[0], 0, 4);
  const auto gate = [&](int64_t which, const Array& memory) {
    return cell.Activate(which == 3 ? 1 : 0, [&](const Terms& at) {
      const Term sum = cell.Gate(x, which)(at) + cell.Gate(h, which)(at);
      if (!op.Has(kPeepholes) || which == 3) return sum;
      return sum +
             op[kPeepholes].As({op[kW].shape[0], 3, cell.hidden})({cell.direction, which, at[1]}) *
                 memory(at);
    });
  };
  const Array input = gate(0, state[1]);
  const Array forget = op.Flag("input_forget")
                           ? cell.Make([&](const Terms& at) { return 1 - input(at); })
                           : gate(2, state[1]);
  const Array candidate = gate(3, state[1]);
  const Array memory = cell.Make(
      [&](const Terms& at) { return forget(at) * state[1](at) + input(at) * candidate(at); });
  const Array output = gate(1, memory);
  const Array squashed = cell.activations[2](memory);
  return {cell.Make([&](const Terms& at) { return output(at) * squashed(at); }), memory};
}

const Kind kRnn = {1, 1, {"Tanh"}, StepRnn};
const Kind kGru = {3, 1, {"Sigmoid", "Tanh"}, StepGru};
const Kind kLstm = {4, 2, {"Sigmoid", "Tanh", "Tanh"}, StepLstm};

// The rows times so many columns of W or R, which are all one direction's.
using Multiplier =
    std::function<Array(const Array& rows, Port weight, int64_t first, int64_t count)>;

class Recurrence {
 public:
  Recurrence(Op& op, const Kind& kind, int64_t hidden, Multiplier multiply)
      : op_(op), kind_(kind), hidden_(hidden), multiply_(std::move(multiply)) {
    Expect(x_.rank() == 3 && IsReal(x_.element),
           "its input of shape {} is not sequences of vectors", FormatDims(op[kX].shape));
    Expect(op.Int("hidden_size", hidden) == hidden && hidden > 0 && op[kW].shape[0] == directions_,
           "its weights do not suit its hidden_size and direction");
    if (!op.Has(kLengths)) return;
    lengths_ = Reshaped(op, op[kLengths], {x_.shape[1], 1});
    CheckLengths(op, *lengths_, x_.shape[0]);
  }

  Arrays Run() {
    const std::vector<Activation> activations = ReadActivations();
    const int each = static_cast<int>(kind_.activations.size());
    std::vector<Arrays> parts(1 + kind_.states);
    for (int direction = 0; direction < directions_; ++direction) {
      const Cell cell{op_,
                      std::bind_front(&Recurrence::ProjectWithBias, this),
                      x_.shape[1],
                      hidden_,
                      kind_.gates,
                      direction,
                      op_.Find<float>("clip"),
                      Part(activations, direction * each, (direction + 1) * each)};
      const Arrays results = RunOneWay(cell, way_ == "reverse" || direction == 1);
      parts[0].push_back(results.back().As({x_.shape[0], 1, cell.batch, hidden_}));
      for (int i = 0; i < kind_.states; ++i)
        parts[1 + i].push_back(results[i].As({1, cell.batch, hidden_}));
    }
    Arrays outputs;
    for (const Arrays& each_way : parts) {
      const int axis = each_way[0].rank() - 3;
      const Array both = Concatenated(op_, each_way, axis);
      outputs.push_back(
          Converted(op_, is_batch_first_ ? Moved(op_, both, axis + 1, 0) : both, op_[kX].element));
    }
    return outputs;
  }

 private:
  Array TimeFirst(const Array& x) const {
    return is_batch_first_ && x.rank() == 3 ? Moved(op_, x, 1, 0) : x;
  }

  // Each takes its parameters from the front of the two lists.
  std::vector<Activation> ReadActivations() const {
    const auto usual =
        directions_ == 1 ? kind_.activations : Joined(kind_.activations, kind_.activations);
    const auto names = op_.Find<std::vector<std::string>>("activations").value_or(usual);
    Expect(names.size() >= usual.size(), "it needs {} activations", usual.size());
    std::map<std::string, std::deque<float>> parameters;
    for (const std::string name : {"alpha", "beta"})
      std::ranges::copy(
          op_.Find<std::vector<float>>("activation_" + name).value_or(std::vector<float>()),
          std::back_inserter(parameters[name]));
    const auto take = [&](const std::string& name) -> std::optional<float> {
      if (parameters[name].empty()) return std::nullopt;
      const float value = parameters[name].front();
      parameters[name].pop_front();
      return value;
    };
    std::vector<Activation> activations;
    for (const std::string& name : names) activations.push_back(ActivationNamed(op_, name, take));
    return activations;
  }

  Array ProjectWithBias(const Array& rows, Port weight, int64_t first_gate, int64_t gates) const {
    const Array sums = multiply_(rows, weight, first_gate * hidden_, gates * hidden_);
    if (!op_.Has(kBiases)) return sums;
    const Array all = Reshaped(op_, op_[kBiases], {directions_, 2, kind_.gates * hidden_});
    const Array own = Sliced(op_, all, 1, weight == kW ? 0 : 1, 1).As({all.size() / 2});
    const Array bias = Sliced(op_, own, 0, first_gate * hidden_, gates * hidden_);
    return op_.Make(sums.shape, [&](const Terms& at) { return sums(at) + bias(at); });
  }

  // The last state, and then the outputs. Past a sequence's length its state stands still, and its
  // output is zeros. So is the state of one that is empty, as in ONNX Runtime.
  Arrays RunOneWay(const Cell& cell, bool is_backwards) const {
    const Size steps = x_.shape[0];
    Arrays first;
    for (int i = 0; i < kind_.states; ++i) {
      const Sizes shape = {directions_, cell.batch, hidden_};
      const Array given = op_.Has(kFirstState + i) ? TimeFirst(op_[kFirstState + i])
                                                   : Filled(op_, x_.element, shape, 0);
      ExpectSameShape(op_, given.shape, shape,
                      fmt::format("its first state has the shape {}, and not {}",
                                  FormatDims(given.shape), FormatDims(shape)));
      first.push_back(cell.Make([&](const Terms& at) {
        const Term value = given(Joined({cell.direction}, at));
        return Guarded(0, steps, lengths_ ? Select(0 < (*lengths_)(at), value, 0) : value, 0);
      }));
    }
    const Array inputs = ProjectWithBias(x_, kW, cell.direction * kind_.gates, kind_.gates);
    Arrays results = Repeat(op_, steps, first, [&](const Array& number, const Arrays& state) {
      Arrays next = kind_.step(cell, PartForTurn(op_, inputs, 0, number, is_backwards), state);
      next.push_back(next[0]);
      for (size_t i = 0; lengths_ && i < next.size(); ++i) {
        next[i] = cell.Make([&](const Terms& at) {
          const Term step =
              Cast(is_backwards ? steps - 1 - number({}) : number({}), lengths_->element);
          return Select(step < (*lengths_)(at), next[i](at), i < state.size() ? state[i](at) : 0);
        });
      }
      return next;
    });
    if (is_backwards) results.back() = Reversed(op_, results.back(), 0);
    return results;
  }

  Op& op_;
  const Kind& kind_;
  const int64_t hidden_;
  const Multiplier multiply_;
  const std::string way_ = op_.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions_ = way_ == "bidirectional" ? 2 : 1;
  const bool is_batch_first_ = op_.Flag("layout");
  const Array x_ = TimeFirst(Widened(op_, op_[kX]));
  std::optional<Array> lengths_;
};

auto Recurrent(const Kind& kind) {
  return [&kind](Op& op) {
    op.Ignore("output_sequence");  // It is from opset 1, and only says whether Y is wanted.
    const Shape r = op[kR].shape.fixed();
    Expect(r.size() == 3 && r[1] == kind.gates * r[2] && op[kW].rank() == 3 &&
               Part(op[kW].shape, 0, 2).fixed() == Part(r, 0, 2),
           "its weights of {} and {} do not suit each other", FormatDims(op[kW].shape),
           FormatDims(r));
    const auto multiply = [&](const Array& rows, Port weight, int64_t first, int64_t count) {
      const Array all = op[weight].As({r[0] * r[1], op[weight].shape[2]});
      return MatMul(op, {Converted(op, rows, all.element)},
                    {Moved(op, Sliced(op, all, 0, first, count), 0, 1)});
    };
    return Recurrence(op, kind, r[2], multiply).Run();
  };
}

// Its weights are bytes, and are [direction, depth, gates]. Their scales and zero points follow the
// other inputs.
Arrays DynamicQuantizeLstm(Op& op) {
  const Sizes& r = op[kR].shape;
  Expect(r.size() == 3 && r[2] == 4 * r[1] && op[kW].rank() == 3 && op[kW].shape[0] == r[0] &&
             op[kW].shape[2] == r[2],
         "its weights of {} and {} do not suit each other", FormatDims(op[kW].shape),
         FormatDims(r));
  const auto multiply = [&](const Array& rows, Port weight, int64_t first, int64_t /*count*/) {
    const auto own = [&](size_t input) {
      const Array& both = op[input];
      Expect(both.rank() > 0 && both.shape[0] == r[0], "its input {} is not by direction", input);
      return Sliced(op, both, 0, first / r[2], 1).As(Part(both.shape, 1));
    };
    const size_t scale = weight == kW ? 8 : 10;
    return op.Call("com.microsoft::DynamicQuantizeMatMul",
                   {rows, own(weight), own(scale), own(scale + 1)});
  };
  return Recurrence(op, kLstm, r[1].fixed(), multiply).Run();
}

}  // namespace

OperatorTable RecurrentOperators() {
  return {{"GRU", Recurrent(kGru)},
          {"LSTM", Recurrent(kLstm)},
          {"RNN", Recurrent(kRnn)},
          {"com.microsoft::DynamicQuantizeLSTM", Discontinuous(DynamicQuantizeLstm)}};
}

}  // namespace tiletune::model
