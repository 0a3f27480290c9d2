#include "tuner/model/operators/control.h"

#include <algorithm>

#include "tuner/model/graph/outline.h"

namespace tiletune::model {
namespace {

constexpr int64_t kMaxUnrolledTurns = 4096;
// In elements of constants, all of which are kept. A tensor that a formula reads costs as much time
// as some hundreds do.
constexpr int64_t kMaxUnrolledEffort = 1 << 28;
constexpr int64_t kEffortOfARead = 512;

// In a rolled loop's state.
constexpr int kGoesOn = 0;
constexpr int kNumber = 1;
constexpr int kOwnState = 2;

// A half is only a way to store a number, so it goes in and out of a body as a float.
std::vector<int> ValuesOf(Op& op, const Arrays& arrays) {
  std::vector<int> values;
  for (const Array& x : arrays) values.push_back(Widened(op, x).id);
  return values;
}

Array ResultOf(Op& op, const Array& control, size_t output, Element element, const Sizes& shape) {
  const Element stored = element == Element::kF16 ? Element::kF32 : element;
  return Converted(op, op.Make(Value{Result{control.id, output}, stored, shape}), element);
}

void ExpectTensors(const Arrays& arrays, std::string_view what) {
  for (const Array& x : arrays)
    Expect(!x.items, Cause::kRunTimeSize, "{} a sequence, whose length only a run gives", what);
}

void ExpectAlike(const Array& a, const Array& b, std::string_view what) {
  Expect(a.element == b.element, "{} tensors of different types", what);
  Expect(a.shape == b.shape, Cause::kRunTimeSize, "{} the shapes {} and {}", what,
         FormatDims(a.shape), FormatDims(b.shape));
}

bool IsTrue(const Array& condition) { return condition.only && condition.only->whole != 0; }

Array Whole(Op& op, const Size& number) {
  return op.Make({}, [&](const Terms&) { return Cast(number, Element::kI64); });
}

Arrays TakeTurn(Op& op, const Turn& turn, const Array& number, const Arrays& state) {
  op.turns().push_back(number);
  const std::shared_ptr<Arrays> leaving(&op.turns(), [](Arrays* turns) { turns->pop_back(); });
  return turn(number, state);
}

// Whether the two can be equal, and the first is not plainly the second with more added.
bool MayBeEqual(const Size& next, const Size& first) {
  return next == first || (!IsAtMost(first, next) && !IsAtMost(next + 1, first));
}

// As steps that go round on the device. If it `must`, a run checks that the state keeps its shapes.
Arrays Roll(Op& op, const Array& limit, const Arrays& state, const Turn& turn, bool must) {
  const auto goes_on = [&](const Array& wish, const Array& number) {
    return op.Make({}, [&](const Terms& at) { return wish(at) & (number(at) < limit(at)); });
  };
  const Array zero = Whole(op, 0);
  const Arrays first = Joined({goes_on(state[0], zero), zero}, Part(state, 1));
  std::vector<int> operands = ValuesOf(op, first);

  const Mark mark(op.graph());
  Arrays inner;
  for (const Array& x : first)
    inner.push_back(op.Make(Value{Input{}, Widened(op, x).element, x.shape}));
  const std::vector<int> inputs = ValuesOf(op, inner);
  for (size_t i = 0; i < inner.size(); ++i) inner[i] = Converted(op, inner[i], first[i].element);
  Arrays given = TakeTurn(op, turn, inner[kNumber],
                          Joined({Filled(op, Element::kBool, {}, 1)}, Part(inner, kOwnState)));
  ExpectTensors(given, "its turns give");
  for (size_t i = 0; i < state.size(); ++i) {
    const Sizes shape = given[i].shape;
    const bool fits = must && std::ranges::equal(shape, state[i].shape, MayBeEqual);
    // A row is often the state itself.
    for (size_t j = i; fits && j < given.size(); j = std::max(j + 1, state.size())) {
      if (given[j].shape == shape)
        given[j] = Fitted(op, given[j], state[i].shape, "its turns change its state's shape");
    }
    ExpectAlike(given[i], state[i], "its turns give");
  }
  const Array next = op.Make({}, [&](const Terms& at) { return inner[kNumber](at) + 1; });
  const Arrays outputs = Joined({goes_on(given[0], next), next}, Part(given, 1));

  for (const Array& row : Part(outputs, static_cast<int>(first.size()))) {
    Expect(!mark.Precedes(row.size()), Cause::kRunTimeSize,
           "its turns give rows of shape {}, which may differ", FormatDims(row.shape));
  }
  std::optional<Size> turns;
  if (const std::optional<Size> most = op.KnownSize(limit);
      most && most->high() <= kMaxModelElements && IsTrue(state[0]) && IsTrue(given[0]))
    turns = Max(*most, 0);
  if (first[kGoesOn].only && !IsTrue(first[kGoesOn])) turns = 0;
  // Its results have room for so many rows, and are as long as it turns out to run.
  std::optional<DimRange> rows;
  if (!turns && outputs.size() > first.size()) {
    rows = op.RangeFor(op.OwnDimName(), limit({}));
    rows->low = 0;
    op.Check(
        {}, [&](const Terms& at) { return inner[kNumber](at) < rows->high; },
        fmt::format("takes more than the {} turns that the dimension '{}' allows", rows->high,
                    op.OwnDimName()));
  }
  Body body = Outline(op.graph(), mark, inputs, ValuesOf(op, outputs),
                      /*hoists=*/turns && turns->low() > 0);
  std::ranges::copy(operands, body.operands.begin());
  const Array control =
      op.Make(Value{Control{operands[kGoesOn], {body}, first.size(), turns}, Element::kBool});

  if (rows) {
    Control counted = *op.graph()[control.id].As<Control>();
    counted.turns = turns =
        op.Measure(op.OwnDimName(), ResultOf(op, control, kNumber, Element::kI64, {})({}), *rows);
    op.graph().Redefine(control.id, counted);
  }
  Arrays results = {Filled(op, Element::kBool, {}, 0)};
  for (size_t i = kOwnState; i < outputs.size(); ++i) {
    const Sizes& shape = outputs[i].shape;
    results.push_back(ResultOf(op, control, i, outputs[i].element,
                               i < first.size() ? shape : Joined({*turns}, shape)));
  }
  return results;
}

// Each pair of extents on which the branches differ is one more of their outputs.
Arrays ResultsOfBranches(Op& op, Control control, const std::array<Arrays, 2>& outputs,
                         const Mark& start) {
  for (size_t i = 0; i < outputs[0].size(); ++i) {
    const Array& x = outputs[0][i];
    if (x.rank() != outputs[1][i].rank() || x.element != outputs[1][i].element)
      ExpectAlike(x, outputs[1][i], "its branches give");
  }
  const auto differs = [&](size_t i, int axis) {
    const Size& extent = outputs[0][i].shape[axis];
    return extent != outputs[1][i].shape[axis] || start.Precedes(extent);
  };
  const auto pair_at = [&](size_t i, int axis) {
    return Sizes{outputs[0][i].shape[axis], outputs[1][i].shape[axis]};
  };
  const auto for_each_difference = [&](const std::function<void(size_t, int)>& visit) {
    for (size_t i = 0; i < outputs[0].size(); ++i) {
      for (int axis = 0; axis < outputs[0][i].rank(); ++axis) {
        if (differs(i, axis)) visit(i, axis);
      }
    }
  };
  std::vector<Sizes> pairs;
  for_each_difference([&](size_t i, int axis) {
    if (std::ranges::count(pairs, pair_at(i, axis)) == 0) pairs.push_back(pair_at(i, axis));
  });
  for (const int which : {0, 1}) {
    Graph body = *control.bodies[which].graph;
    for (const Sizes& pair : pairs)
      body.outputs.push_back(
          {"", body.Add(Map{{}, Cast(pair[which], Element::kI64)}, {op.label()})});
    control.bodies[which].graph = std::make_shared<const Graph>(std::move(body));
  }
  const Array step = op.Make(Value{control, Element::kBool});
  Sizes measured;
  for (const Sizes& pair : pairs) {
    const DimRange range{std::min(pair[0].low(), pair[1].low()),
                         std::max(pair[0].high(), pair[1].high())};
    const Array extent = ResultOf(op, step, outputs[0].size() + measured.size(), Element::kI64, {});
    measured.push_back(
        op.Measure(fmt::format("{}[{}]", op.OwnDimName(), measured.size()), extent({}), range));
  }
  std::vector<Sizes> shapes;
  for (const Array& x : outputs[0]) shapes.push_back(x.shape);
  for_each_difference([&](size_t i, int axis) {
    shapes[i][axis] = measured[std::ranges::find(pairs, pair_at(i, axis)) - pairs.begin()];
  });
  Arrays results;
  for (size_t i = 0; i < shapes.size(); ++i)
    results.push_back(ResultOf(op, step, i, outputs[0][i].element, shapes[i]));
  return results;
}

int64_t EffortSince(const Graph& graph, const Mark& mark) {
  int64_t effort = 0;
  for (int id = mark.first_value; id < graph.size(); ++id) {
    const Value& value = graph[id];
    if (value.As<SharedTensor>() != nullptr) continue;
    effort += value.is_constant ? value.size().fixed() : kEffortOfARead * std::ssize(value.Reads());
  }
  return effort;
}

// Turn by turn. Empty unless there is a turn, and each one's condition is a constant.
std::optional<Arrays> Unroll(Op& op, int64_t limit, Arrays state, const Turn& turn) {
  if (limit <= 0 || !IsTrue(state[0])) return std::nullopt;
  std::vector<Arrays> rows;
  int64_t effort = 0;
  for (int64_t number = 0; number < limit && IsTrue(state[0]); ++number) {
    Expect(number < kMaxUnrolledTurns, Cause::kLimit,
           "its shapes or sequences change from turn to turn, for over {} turns",
           kMaxUnrolledTurns);
    const Mark mark(op.graph());
    const Arrays given = TakeTurn(op, turn, Whole(op, number), state);
    effort += EffortSince(op.graph(), mark);
    Expect(number == 0 || effort <= kMaxUnrolledEffort, Cause::kLimit,
           "its shapes or sequences change from turn to turn, and it is too large to unroll");
    rows.resize(given.size() - state.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      const Array& row = given[state.size() + i];
      Expect(!row.items, "it would stack sequences");
      rows[i].push_back(row.As(Joined({1}, row.shape)));
    }
    std::copy_n(given.begin(), state.size(), state.begin());
    if (!state[0].only && number + 1 < limit) return std::nullopt;
  }
  for (const Arrays& parts : rows) state.push_back(Concatenated(op, parts, 0));
  return state;
}

}  // namespace

Arrays Iterate(Op& op, const std::optional<Array>& limit, const Arrays& state, const Turn& turn) {
  const Array most = limit ? *limit : Whole(op, INT64_MAX);
  Expect(most.element == Element::kI64 && state[0].element == Element::kBool,
         "its trip count is not an int64, or its condition not a bool");
  const bool is_known = most.only && state[0].only;
  if (is_known && most.only->whole == 1 && IsTrue(state[0]))
    return Unroll(op, 1, state, turn).value();
  const size_t checks = op.graph().checks.size();
  try {
    ExpectTensors(state, "its state has");
    return Roll(op, most, state, turn, /*must=*/!is_known);
  } catch (const Refusal& refusal) {
    if (refusal.cause != Cause::kRunTimeSize || !is_known) throw;
    op.graph().checks.resize(checks);
    if (std::optional<Arrays> unrolled = Unroll(op, most.only->whole, state, turn))
      return *unrolled;
    throw;
  }
}

Arrays Repeat(Op& op, const Array& count, const Arrays& state, const Turn& turn) {
  const Arrays always = {Filled(op, Element::kBool, {}, 1)};
  return Part(Iterate(op, count, Joined(always, state),
                      [&](const Array& number, const Arrays& now) {
                        return Joined(always, turn(number, Part(now, 1)));
                      }),
              1);
}

Arrays Repeat(Op& op, const Size& count, const Arrays& state, const Turn& turn) {
  return Repeat(op, Whole(op, count), state, turn);
}

Array PartForTurn(Op& op, const Array& x, int axis, const Array& number, bool is_backwards) {
  const Size length = x.shape[axis];
  return op.Make(x.element, Without(x.shape, axis), [&](const Terms& at) {
    if (length == 0) return Term(0);
    const Term index = op.Index(number({}), length);
    return x(Inserted(at, axis, is_backwards ? length - 1 - index : index));
  });
}

Array Reversed(Op& op, const Array& x, int axis) {
  return op.Make(x.element, x.shape,
                 [&](const Terms& at) { return x(With(at, axis, x.shape[axis] - 1 - at[axis])); });
}

Arrays Branch(Op& op, const Array& condition, const std::function<Arrays(bool)>& side) {
  if (condition.only) return side(IsTrue(condition));
  const Mark start(op.graph());
  Control control{condition.id, std::vector<Body>(2)};
  std::array<Arrays, 2> outputs;
  std::array<std::optional<Refusal>, 2> flaws;
  for (const int i : {0, 1}) {
    const Mark mark(op.graph());
    try {
      outputs[i] = side(i == 0);
    } catch (const Refusal& refusal) {
      if (refusal.cause != Cause::kInvalid || flaws[0]) throw;
      op.graph().checks.resize(mark.first_check);
      flaws[i] = refusal;
      continue;
    }
    ExpectTensors(outputs[i], "a branch gives");
    control.bodies[i] = Outline(op.graph(), mark, {}, ValuesOf(op, outputs[i]), /*hoists=*/false);
  }
  for (const int i : {0, 1}) {
    if (!flaws[i]) continue;
    const Mark mark(op.graph());
    op.Check(
        {}, [&](const Terms& at) { return i == 0 ? !condition(at) : condition(at); },
        fmt::format(
            "has taken its {} branch, which is invalid at the compiled shapes ({} '{}': {})",
            i == 0 ? "then" : "else", flaws[i]->type, flaws[i]->node, flaws[i]->what()));
    for (const Array& x : outputs[1 - i]) outputs[i].push_back(Filled(op, x.element, x.shape, 0));
    control.bodies[i] = Outline(op.graph(), mark, {}, ValuesOf(op, outputs[i]), /*hoists=*/false);
  }
  Expect(outputs[0].size() == outputs[1].size(), "its branches differ in their number of outputs");
  return ResultsOfBranches(op, control, outputs, start);
}

}  // namespace tiletune::model
