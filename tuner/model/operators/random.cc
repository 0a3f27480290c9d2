// The Random operators. Each element is a hash of the node's seed, the run's number and the
// element's place, so they are maps like any other, and a run that is repeated from a reset gives
// the same values.

#include <numbers>

#include "proto/program.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

Size RunNumber(Op& op) {
  std::vector<GraphSymbol>& symbols = op.graph().symbols();
  const auto known =
      std::ranges::find(symbols, kRunCounter, [](const GraphSymbol& s) { return s.symbol.name; });
  if (known != symbols.end()) return Size(known->symbol);
  const Size number(op.graph().AddSymbol(kRunCounter, {0, INT32_MAX - 1}));
  symbols.back().next = (number + 1) % INT32_MAX;
  return number;
}

// Each bit of the result hangs on every bit of x. The factors are Chris Wellons's.
Term Scramble(Term x) {
  const auto fold = [&](int shift) { x = Apply(Function::kXor, {x, x / (int64_t{1} << shift)}); };
  fold(16);
  x = x * 0x7feb352d;
  fold(15);
  x = x * 0x846ca68b;
  fold(16);
  return x;
}

class Noise {
 public:
  // A node with no seed takes one from its name.
  Noise(Op& op, Sizes shape) : shape_(std::move(shape)) {
    const std::optional<float> seed = op.Find<float>("seed");
    const auto bits =
        static_cast<uint32_t>(seed ? std::bit_cast<uint32_t>(*seed) : DigestOf(op.label()).first);
    key_ = Scramble(Scramble(Cast(bits, Element::kU32)) + Cast(RunNumber(op), Element::kU32));
    // In a loop each turn has its own.
    for (const Array& turn : op.turns()) key_ = Scramble(key_ + Cast(turn({}), Element::kU32));
  }

  // A float between 0 and 1, and never either. An element may draw several.
  Term Uniform(const Terms& at, int draw = 0) const {
    const Term place = Cast(OffsetOf(shape_, at), Element::kU32);
    const Term bits =
        Scramble(Scramble(Apply(Function::kXor, {place, key_})) + Scramble(key_ + (1 + draw)));
    const Term whole = Cast(Cast(bits / (1 << 9), Element::kI32), Element::kF32);
    return (whole + Like(whole, 0.5)) * Like(whole, 0x1p-23);
  }

  // By Box and Muller's method.
  Term Normal(const Terms& at) const {
    const Term log = Apply(Function::kLog, {Uniform(at)});
    return Apply(Function::kSqrt, {log * -2}) *
           Apply(Function::kCos, {Uniform(at, 1) * Like(log, 2 * std::numbers::pi)});
  }

 private:
  const Sizes shape_;
  Term key_ = 0;
};

Element TypeOfResult(Op& op, Element usual) {
  const std::optional<int64_t> type = op.Find<int64_t>("dtype");
  return type ? ElementFor(*type) : usual;
}

auto Random(bool is_normal, bool is_like) {
  return [=](Op& op) -> Arrays {
    const Sizes shape = is_like ? op[0].shape : op.RequiredInts("shape");
    const Element element = TypeOfResult(op, is_like ? op[0].element : Element::kF32);
    Expect(IsReal(element), "it makes only reals");
    const float offset = op.Real(is_normal ? "mean" : "low", 0);
    const float scale = is_normal ? op.Real("scale", 1) : op.Real("high", 1) - offset;
    const Noise noise(op, shape);
    return {op.Make(element, shape, [&](const Terms& at) {
      const Term x = is_normal ? noise.Normal(at) : noise.Uniform(at);
      return x * Like(x, scale) + Like(x, offset);
    })};
  };
}

Arrays Bernoulli(Op& op) {
  const Noise noise(op, op[0].shape);
  return {op.Make(TypeOfResult(op, op[0].element), op[0].shape, [&](const Terms& at) {
    return noise.Uniform(at) < Cast(op[0](at), Element::kF32);
  })};
}

// A class is the count of those whose running total of chances is below the draw.
Arrays Multinomial(Op& op) {
  Expect(op[0].rank() == 2 && op[0].shape[1] != 0,
         "its input is not a row of classes for each draw");
  const Array chances = op.Call("Softmax", {Converted(op, op[0], Element::kF32)});
  const Array totals = op.Call("CumSum", {chances, Listed(op, {1})});
  const Size last = totals.shape[1] - 1;
  const Sizes shape = {totals.shape[0], op.Int("sample_size", 1)};
  const Noise noise(op, shape);
  const Array draws =
      op.Make(shape, [&](const Terms& at) { return noise.Uniform(at) * totals({at[0], last}); });
  return {op.Make(TypeOfResult(op, Element::kI32), shape, [&](const Terms& at) {
    return Reduce(Function::kAdd, {Max(last, 0)}, [&](const Terms& i) {
      return Cast(totals({at[0], i[0]}) < draws(at), Element::kI32);
    });
  })};
}

}  // namespace

OperatorTable RandomOperators() {
  return {{"Bernoulli", Discontinuous(Bernoulli)}, {"Multinomial", Discontinuous(Multinomial)},
          {"RandomNormal", Random(true, false)},   {"RandomNormalLike", Random(true, true)},
          {"RandomUniform", Random(false, false)}, {"RandomUniformLike", Random(false, true)}};
}

}  // namespace tiletune::model
