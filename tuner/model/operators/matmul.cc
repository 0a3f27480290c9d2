#include <algorithm>

#include "common/arithmetic.h"
#include "kernels/ops/direct/direct_conv.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/products.h"

namespace tiletune::model {
namespace {

// A kernel may keep one running total, whose error grows with its length. So a deeper product is a
// batch of shallow ones, and their sum.
constexpr int64_t kMaxRealDepth = 1 << 15;
constexpr int64_t kBlockDepth = 1 << 12;

Array MakeSums(Op& op, const Product& w, const std::optional<OpenWindow>& window,
               const std::map<std::string, int>& operands) {
  const MatmulParams params{
      .packs_ahead = w.packs_ahead, .n = w.n.high(), .layout = w.layout, .dtype = w.dtype};
  Sizes sizes = MatmulSizes{w.batch, w.m, w.n, w.k}.List();
  Workload example = Workload::Make<Matmul>(params);
  if (window) {
    MatmulParams grouped = params;
    grouped.batch = w.batch.fixed();
    example = w.direct_groups
                  ? Workload::Make<DirectConv>(AtUpperBounds(*window), *w.direct_groups, grouped)
                  : Workload::Make<Convolution>(AtUpperBounds(*window), grouped);
    if (w.direct_groups) sizes.clear();
    std::ranges::copy(window->List(), std::back_inserter(sizes));
  }
  return op.Make(CallOf(example, sizes, operands), {w.batch, w.m, w.n});
}

bool IsAllZero(Op& op, const Array& array) {
  const SharedTensor known = op.Peek(array);
  return known && std::ranges::all_of(known->bytes, [](char byte) { return byte == 0; });
}

// The kernels take signed weights with no zero point. What that leaves out is the zero point times
// the sum of the data's row, which is a product with a column of ones.
Array MultiplyBytes(Op& op, Product w, const Factor& data, const Factor& weight,
                    const std::optional<OpenWindow>& window) {
  const int shift = weight.values.element == Element::kU8 ? 128 : 0;
  const auto shifted = [&](Element element, const Array& array) {
    return op.Make(element, array.shape,
                   [&](const Terms& at) { return Cast(array(at), Element::kI32) - shift; });
  };
  const Array no_point = op.Make(Tensor::Zeros(data.values.element, {}));
  const auto multiply = [&](const Array& by) {
    return MakeSums(op, w, window,
                    {{"data", data.values.id},
                     {"weight", by.id},
                     {kDataZeroPoint, data.zero_point.value_or(no_point).id}});
  };
  const Array sums = multiply(shift == 0 ? weight.values : shifted(Element::kI8, weight.values));
  const Array left_out = shifted(Element::kI32, weight.zero_point.value_or(no_point));
  if (IsAllZero(op, left_out)) return sums;
  if (!w.direct_groups) std::tie(w.n, w.packs_ahead) = std::pair(1, true);
  const Array row_sums =
      multiply(op.Make(Element::kI8, {w.batch, w.n, w.k}, [](const Terms&) { return 1; }));
  return op.Make(sums.shape,
                 [&](const Terms& at) { return sums(at) - left_out(at) * row_sums(at); });
}

// Halves that are stored anyway, as weights are, are read as they lie. All else is floats.
Array MultiplyReals(Op& op, Product w, const Array& data, const Array& weight,
                    const std::optional<OpenWindow>& window = std::nullopt) {
  const bool is_stored = weight.element == Element::kF16 && !weight.unrounded;
  w.dtype = ParseDType(is_stored ? "f16w" : "f32");
  return MakeSums(
      op, w, window,
      {{"data", Widened(op, data).id}, {"weight", is_stored ? weight.id : Widened(op, weight).id}});
}

Array MultiplyInBlocks(Op& op, const Product& w, const Array& data, const Array& weight) {
  const Size blocks = CeilDiv(w.k, kBlockDepth);
  const auto cut = [&](const Array& x, const Size& rows, Layout layout) {
    return op.Make(x.element, {w.batch, blocks, rows, kBlockDepth}, [&](const Terms& at) {
      const Term k = at[1] * kBlockDepth + at[3];
      return Guarded(k, w.k,
                     layout == Layout::kNK ? x.As({w.batch, rows, w.k})({at[0], at[2], k})
                                           : x.As({w.batch, w.k, rows})({at[0], k, at[2]}),
                     0);
    });
  };
  const Product shallow{.packs_ahead = w.packs_ahead,
                        .m = w.m,
                        .n = w.n,
                        .k = kBlockDepth,
                        .batch = w.batch * blocks};
  const Array parts =
      MultiplyReals(op, shallow, cut(data, w.m, Layout::kNK), cut(weight, w.n, w.layout))
          .As({w.batch, blocks, w.m, w.n});
  return op.Make({w.batch, w.m, w.n}, [&](const Terms& at) {
    return Reduce(Function::kAdd, {blocks},
                  [&](const Terms& block) { return parts({at[0], block[0], at[1], at[2]}); });
  });
}

// Both have at least two axes.
Array MultiplyMatrices(Op& op, Factor a, Factor b) {
  const int a_rank = a.values.rank();
  const int b_rank = b.values.rank();
  const std::string otherwise = fmt::format("the shapes {} and {} cannot be multiplied",
                                            FormatDims(a.values.shape), FormatDims(b.values.shape));
  const Size m = a.values.shape[a_rank - 2];
  const Size k = op.ExpectEqual(b.values.shape[b_rank - 2], a.values.shape.back(), otherwise);
  const Size n = b.values.shape.back();
  a.values = Fitted(op, a.values, With(a.values.shape, a_rank - 1, k), otherwise);
  b.values = Fitted(op, b.values, With(b.values.shape, b_rank - 2, k), otherwise);
  const Sizes batch =
      Broadcast(op, Part(a.values.shape, 0, a_rank - 2), Part(b.values.shape, 0, b_rank - 2));
  const Sizes shape = Joined(batch, {m, n});
  CheckTensorShape(shape);
  const int rows = static_cast<int>(batch.size());
  const bool has_plain_points =
      !b.zero_point || b.zero_point->size() == 1 || b.zero_point->shape == Sizes{n};
  // One row by a weight whose size is open is a decoder's step. A map reads the cache through any
  // view, and memory is all that it waits for.
  const bool suits_a_map = !(n.is_fixed() && k.is_fixed()) && (m == 1 || IsByte(a.values.element));
  if (suits_a_map || !HasGenerator(a, b, k) || !has_plain_points || ElementCount(shape) == 0) {
    return op.Make(a.SumType(), shape, [&](const Terms& at) {
      return Reduce(Function::kAdd, {k}, [&](const Terms& step) {
        return a(With(at, rows + 1, step[0])) * b(With(at, rows, step[0]));
      });
    });
  }
  Product w{.m = m, .n = n, .k = k, .batch = ElementCount(batch), .layout = Layout::kKN};

  const auto spread = [&](const Factor& x, const Sizes& matrix) {
    const Sizes whole = Joined(batch, matrix);
    CheckTensorShape(whole);
    Factor all{x.values, x.zero_point ? std::optional(x.zero_point->As({x.zero_point->size()}))
                                      : std::nullopt};
    if (x.values.size() != w.batch * ElementCount(matrix) && w.batch != 1)
      all.values = op.Make(x.values.element, whole, x.values);
    return all;
  };
  // One weight for the whole batch makes one tall product.
  if (b.values.size() == k * n) w.m *= std::exchange(w.batch, 1);
  const Factor data = spread(a, {m, k});
  const Factor weight = spread(b, {k, n});
  w.packs_ahead = op.IsConstant(weight.values);
  return Multiply(op, w, data, weight).As(shape);
}

Arrays Gemm(Op& op) {
  const auto matrix = [&](size_t input, const char* is_transposed) {
    const int rank = op[input].rank();
    Expect(rank == 2 || (input == 0 && op.opset() >= 29), "input {} is not a matrix", input);
    return Factor{op.Flag(is_transposed) && rank > 1 ? Moved(op, op[input], rank - 1, rank - 2)
                                                     : op[input]};
  };
  const Array sums = MatMul(op, matrix(0, "transA"), matrix(1, "transB"));
  const float alpha = op.Real("alpha", 1);
  const float beta = op.Real("beta", 1);
  Expect(IsReal(sums.element) || (alpha == 1 && beta == 1), Cause::kUnsupported,
         "integers cannot be scaled");
  const auto scaled = [&](const Array& x, float factor) {
    return op.Make(x.shape, [&](const Terms& at) { return x(at) * Like(x(at), factor); });
  };
  const Array product = scaled(sums, alpha);
  if (!op.Has(2) || beta == 0) return {AsResult(op, product)};
  ExpectBroadcastsTo(op, op[2], sums.shape);
  const Array offset = scaled(op[2], beta);
  return {
      AsResult(op, op.Make(sums.shape, [&](const Terms& at) { return product(at) + offset(at); }))};
}

Arrays GroupedMatMul(Op& op) {
  const Array& x = op[0];
  const Array& groups = op[2];
  Expect(x.rank() == 2 && op[1].rank() == 3 && groups.rank() == 2,
         "it needs rows, a stack of weights, and groups for each row");
  const Array weights = op.Flag("transB") ? Moved(op, op[1], 1, 2) : op[1];
  const Sizes& w = weights.shape;
  op.ExpectEqual(groups.shape[0], x.shape[0], "it needs groups for each row");
  Expect(w[1].fixed() == x.shape[1].fixed(), "the shapes {} and {} cannot be multiplied",
         FormatDims(x.shape), FormatDims(op[1].shape));
  op.CheckIndices(groups, w[0]);
  return {op.Make(x.element, Joined(groups.shape, {w[2]}), [&](const Terms& at) {
    const Term group = op.Index(groups({at[0], at[1]}), w[0]);
    const Term sum = Reduce(Function::kAdd, {w[1]}, [&](const Terms& k) {
      return x({at[0], k[0]}) * weights({group, k[0], at[2]});
    });
    return op.Has(3) ? sum + op[3].As({w[0], w[2]})({group, at[2]}) : sum;
  })};
}

}  // namespace

Term Factor::operator()(const Terms& at) const {
  if (!IsByte(values.element)) return values(at);
  const Term wide = Cast(values(at), Element::kI32);
  return zero_point ? wide - Cast((*zero_point)(at), Element::kI32) : wide;
}

Element Factor::SumType() const {
  if (IsByte(values.element)) return Element::kI32;
  return values.element == Element::kF16 ? Element::kF32 : values.element;
}

Array AsResult(Op& op, const Array& sums) {
  return op[0].element == Element::kF16 ? op.Make(Element::kF16, sums.shape, sums) : sums;
}

bool HasGenerator(const Factor& data, const Factor& weight, const Size& depth) {
  const Element element = data.values.element;
  if (depth == 0) return false;
  if (IsByte(element) && IsByte(weight.values.element))
    return depth.is_fixed() && depth <= kMaxIntegerDepth &&
           (!data.zero_point || data.zero_point->size() == 1);
  return element == weight.values.element && (element == Element::kF32 || element == Element::kF16);
}

Array Multiply(Op& op, Product w, const Factor& data, const Factor& weight,
               const std::optional<OpenWindow>& window) {
  if (IsReal(data.values.element)) {
    return w.k.high() > kMaxRealDepth && !window
               ? MultiplyInBlocks(op, w, data.values, weight.values)
               : MultiplyReals(op, w, data.values, weight.values, window);
  }
  w.dtype = ParseDType(data.values.element == Element::kI8 ? "i8" : "u8");
  return MultiplyBytes(op, w, data, weight, window);
}

// A vector stands for one row on the left, and for one column on the right.
Array MatMul(Op& op, const Factor& a, const Factor& b) {
  Expect(a.values.rank() > 0 && b.values.rank() > 0, "it cannot multiply a scalar");
  const bool is_row = a.values.rank() == 1;
  const bool is_column = b.values.rank() == 1;
  const Array sums = MultiplyMatrices(op, {is_row ? a.values.Along(1, 2) : a.values, a.zero_point},
                                      {is_column ? b.values.Along(0, 2) : b.values, b.zero_point});
  Sizes shape = sums.shape;
  if (is_row) shape.erase(shape.end() - 2);
  if (is_column) shape.pop_back();
  return sums.As(shape);
}

OperatorTable ProductOperators() {
  return {{"Einsum", Einsum},
          {"Gemm", Gemm},
          {"GroupedMatMul", GroupedMatMul},
          {"MatMul", [](Op& op) { return Arrays{AsResult(op, MatMul(op, {op[0]}, {op[1]}))}; }}};
}

}  // namespace tiletune::model
