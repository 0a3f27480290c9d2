#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/products.h"

namespace tiletune::model {
namespace {

using enum Function;

Term Quantise(const Term& x, const Term& zero_point) {
  const ElementTraits& traits = TraitsOf(zero_point.element());
  Expect(traits.is_integer && traits.bytes <= 2 && zero_point.element() != Element::kBool,
         Cause::kUnsupported, "it cannot quantise to {}", traits.name);
  return Apply(kQuantise, {Cast(x, Element::kF32), zero_point});
}

// A scale or a zero point that is for the whole tensor, for each slice along an axis, or for each
// block along it.
Formula Parameter(Op& op, const Array& parameter) {
  const Array& x = op[0];
  const int64_t given_axis = op.Int("axis", 1);
  const int64_t block = op.Int("block_size", 0);
  if (parameter.size() == 1) return parameter.As({});
  const int axis = ToAxis(given_axis, x.rank());
  const Sizes wanted =
      block > 0 ? With(x.shape, axis, (x.shape[axis] - 1) / block + 1) : Sizes{x.shape[axis]};
  ExpectSameShape(op, parameter.shape, wanted,
                  fmt::format("a scale or zero point has the shape {}, and not {}",
                              FormatDims(parameter.shape), FormatDims(wanted)));
  if (block <= 0) return parameter.Along(axis, x.rank());
  return [=](const Terms& at) { return parameter(With(at, axis, FloorDivide(at[axis], block))); };
}

Arrays QuantizeLinear(Op& op) {
  op.Ignore("saturate");  // It is for 8-bit floats.
  const int64_t type = op.Int("output_dtype", 0);
  const Element element = type == 0 ? Element::kU8 : ElementFor(type);
  const int64_t precision = op.Int("precision", 0);
  Expect(precision == 0 || ElementFor(precision) == Element::kF32, Cause::kUnsupported,
         "its precision must be float32");
  const Formula scale = Parameter(op, op[1]);
  const Formula zero_point = Parameter(op, op.Has(2) ? op[2] : op.Make(Tensor::Zeros(element, {})));
  return {op.Make(op[0].shape, [&](const Terms& at) {
    return Quantise(Cast(op[0](at), Element::kF32) / scale(at), zero_point(at));
  })};
}

Arrays DequantizeLinear(Op& op) {
  const Formula scale = Parameter(op, op[1]);
  const Formula zero_point =
      Parameter(op, op.Has(2) ? op[2] : op.Make(Tensor::Zeros(Element::kI32, {})));
  const bool has_halves = op[0].element == Element::kF16;
  Expect(has_halves || !IsReal(op[0].element), "its input holds neither integers nor halves");
  const Element wide = has_halves ? Element::kF32 : Element::kI32;
  const int64_t type = op.Int("output_dtype", 0);
  return {op.Make(type == 0 ? op[1].element : ElementFor(type), op[0].shape, [&](const Terms& at) {
    const Term whole = Cast(op[0](at), wide) - Cast(zero_point(at), wide);
    return Cast(whole, Element::kF32) * scale(at);
  })};
}

Arrays DynamicQuantizeLinear(Op& op) {
  const Array& x = op[0];
  const auto extreme = [&](Function function) {
    return op.Make({}, [&](const Terms&) {
      return Apply(function, {Reduce(function, {x.size()}, x.As({x.size()})), 0});
    });
  };
  const Array low = extreme(kMin);
  const Array high = extreme(kMax);
  const Array scale = op.Make({}, [&](const Terms& at) {
    return Select(Equal(high(at), low(at)), 1, (high(at) - low(at)) / 255);
  });
  const Array zero_point = op.Make({}, [&](const Terms& at) {
    return Quantise(-low(at) / scale(at), LiteralOf(0, Element::kU8));
  });
  return {op.Make(x.shape,
                  [&](const Terms& at) { return Quantise(x(at) / scale(at), zero_point(at)); }),
          scale, zero_point};
}

// A vector runs along the axis. Anything else broadcasts as it is.
Array Oriented(const Array& parameter, int axis, int rank) {
  if (parameter.size() == 1) return parameter.As({});
  return parameter.rank() == 1 && axis < rank - 1 ? parameter.Along(ToAxis(axis, rank), rank)
                                                  : parameter;
}

Factor Bytes(Op& op, size_t values, size_t zero_point, int axis) {
  Factor factor{op[values]};
  Expect(IsByte(factor.values.element), "input {} does not hold bytes", values);
  if (!op.Has(zero_point)) return factor;
  Expect(op[zero_point].element == factor.values.element,
         "a zero point is not of its tensor's type");
  factor.zero_point = Oriented(op[zero_point], axis, factor.values.rank());
  ExpectBroadcastsTo(op, *factor.zero_point, factor.values.shape);
  return factor;
}

// With the inputs of QLinearConv and QLinearMatMul.
Arrays Requantise(Op& op, const Array& sums, int data_axis, int weight_axis) {
  const Array of_data = Oriented(op[1], data_axis, sums.rank());
  const Array of_weight = Oriented(op[4], weight_axis, sums.rank());
  const Array scale = op.Make(Broadcast(op, of_data.shape, of_weight.shape), [&](const Terms& at) {
    return of_data(at) * of_weight(at) / op[6].As({})(at);
  });
  ExpectBroadcastsTo(op, scale, sums.shape);
  return {op.Make(sums.shape, [&](const Terms& at) {
    return Quantise(Cast(sums(at), Element::kF32) * scale(at), op[7].As({})(at));
  })};
}

// A matmul's factors, whose zero points are for the rows of one and the columns of the other.
Factor ByRow(Op& op, size_t values, size_t zero_point) {
  return Bytes(op, values, zero_point, op[values].rank() - 2);
}

Factor ByColumn(Op& op, size_t values, size_t zero_point) {
  return Bytes(op, values, zero_point, op[values].rank() - 1);
}

// As floats, where an int32 might not hold a sum of that depth.
Factor SafeToSum(Op& op, const Factor& bytes, int64_t depth) {
  return RoomForBias(depth) >= 0 ? bytes
                                 : Factor{op.Make(Element::kF32, bytes.values.shape, bytes)};
}

Arrays QLinearMatMul(Op& op) {
  const int64_t depth = op[0].rank() > 0 ? op[0].shape.back().high() : 1;
  const Array sums =
      MatMul(op, SafeToSum(op, ByRow(op, 0, 2), depth), SafeToSum(op, ByColumn(op, 3, 5), depth));
  return Requantise(op, sums, sums.rank() - 2, sums.rank() - 1);
}

// False for values that are not known.
bool Fits(const SharedTensor& values, int64_t room) {
  for (size_t i = 0; values && i < values->size(); ++i) {
    if (std::abs(values->At(i)) > static_cast<double>(room)) return false;
  }
  return values != nullptr;
}

Arrays QLinearConv(Op& op) {
  const int64_t depth = op[3].rank() > 0 ? ElementCount(Part(op[3].shape, 1)).high() : 1;
  Array sums = Convolve(op, SafeToSum(op, Bytes(op, 0, 2, 1), depth),
                        SafeToSum(op, Bytes(op, 3, 5, 0), depth));
  if (op.Has(8)) {
    const Array bias = op[8].Along(1, sums.rank());
    ExpectBroadcastsTo(op, bias, sums.shape);
    const bool fits = Fits(op.Peek(bias), RoomForBias(depth));
    const Element element = fits ? Element::kI32 : Element::kF32;
    sums = op.Make(sums.shape, [&](const Terms& at) {
      return Cast(sums(at), element) + Cast(bias(at), element);
    });
  }
  Expect(op[1].size() == 1, Cause::kUnsupported, "its input has more than one scale");
  return Requantise(op, sums, 0, 1);
}

}  // namespace

OperatorTable QuantisedOperators() {
  return {{"ConvInteger",
           [](Op& op) { return Arrays{Convolve(op, Bytes(op, 0, 2, 1), Bytes(op, 1, 3, 0))}; }},
          {"DequantizeLinear", TakingNibbles(DequantizeLinear)},
          {"DynamicQuantizeLinear", Discontinuous(DynamicQuantizeLinear)},
          {"MatMulInteger",
           [](Op& op) { return Arrays{MatMul(op, ByRow(op, 0, 2), ByColumn(op, 1, 3))}; }},
          {"QLinearConv", Discontinuous(QLinearConv)},
          {"QLinearMatMul", Discontinuous(QLinearMatMul)},
          {"QuantizeLinear", Discontinuous(QuantizeLinear)}};
}

}  // namespace tiletune::model
