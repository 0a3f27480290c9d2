#include "kernels/ops/attention/softmax.h"

#include <bit>
#include <cmath>

#include "kernels/gen/elementary.h"

namespace tiletune {
namespace {

HeadTensor BindHeads(Builder& b, const char* name, Element element, const HeadStrides& strides) {
  return {b.Bind(name, ir::ScalarOf(element)) + b.Index(strides.start), b.Index(strides.head),
          b.Index(strides.position)};
}

Terms ScorePositions(const AttentionProblem& p) {
  return PositionsIn({p.sizes.batch, p.params.heads, p.sizes.q, p.sizes.kv});
}

}  // namespace

AttentionOperands::AttentionOperands(Builder& b, const AttentionProblem& p)
    : query(BindHeads(b, "query", p.params.dtype.data, p.sizes.query)),
      key(BindHeads(b, "key", p.params.dtype.weight.element, p.sizes.key)),
      value(BindHeads(b, "value", p.params.dtype.weight.element, p.sizes.value)),
      out(BindHeads(b, "out", p.params.dtype.data, p.sizes.out)) {
  for (const Term& read : OperandsOf(ScoreFormula(p)))
    of_formula.emplace(read.As<Read>()->tensor,
                       b.Bind(OperandName(read), ir::ScalarOf(read.element())));
}

void AttentionOperands::ChooseBatch(Builder& b, const AttentionSizes& s, const Expr& batch) {
  for (const auto& [tensor, strides] :
       {std::pair(&query, s.query), {&key, s.key}, {&value, s.value}, {&out, s.out}})
    tensor->start = b.Let("start", tensor->start + batch * b.Index(strides.batch));
}

Expr AsComputed(const Expr& stored, const DType& dtype) {
  return Cast(dtype.is_bfloat16() ? Cast(stored, ir::Scalar::kBf16) : stored, ir::Scalar::kF32);
}

Term ScoreFormula(const AttentionProblem& p) {
  const Term score =
      p.params.formula.value_or(RawScore() * Like(RawScore(), 1 / std::sqrt(p.params.d)));
  if (!p.params.is_causal) return score;
  const Terms at = ScorePositions(p);
  const Term last_seen = Cast(at[kQueryAxis] + (p.sizes.kv - p.sizes.q), Element::kI32);
  return Select(last_seen < Cast(at[kKeyAxis], Element::kI32), Like(score, -HUGE_VAL), score);
}

ScoreWriter::ScoreWriter(Builder& b, const AttentionProblem& p, const AttentionOperands& operands,
                         const std::array<Expr, 4>& corner)
    : formula_(ScoreFormula(p)),
      positions_(ScorePositions(p)),
      writer_(b, p.target.isa.lanes, operands.of_formula,
              p.target.gpu ? Dialect::kShader : Dialect::kCpu) {
  for (size_t axis = 0; axis < corner.size(); ++axis) writer_.Fix(positions_[axis], corner[axis]);
}

Expr ScoreWriter::At(const Expr& raw, int64_t query, int64_t key, ScoreAxis axis,
                     const Size& live) {
  const Term lane = PositionOn(kLaneAxis, live);
  Substitution here = {{kQueryAxis, positions_[kQueryAxis] + query},
                       {kKeyAxis, positions_[kKeyAxis] + key}};
  here.at(axis) = here.at(axis) + lane;
  const Term own(Read{kSums, Shape(3, INT32_MAX)}, Element::kF32, {query, key, lane});
  writer_.Assume(own, raw);
  return writer_.Value(Substitute(Replace(formula_, RawScore(), own), here), raw.type().lanes);
}

Expr ShiftFor(const Expr& top) {
  return Select(Equal(top, Like(top, -HUGE_VAL)), Like(top, 0), top);
}

Expr WeightFor(Builder& b, const Expr& shifted, const Size& kv) {
  const auto most = static_cast<float>(std::bit_ceil<uint64_t>(kv.high()));
  return b.Let("weight", SoftmaxWeight(b, shifted, 1 / most));
}

Expr FactorFor(Builder& b, const AttentionProblem& p, const Expr& total) {
  const Expr zero = Like(total, 0);
  if (p.params.softmax == SoftmaxKind::kNoNan)
    return b.Let("factor", Select(zero < total, Like(total, 1) / total, zero));
  const bool is_plain = p.params.softmax == SoftmaxKind::kPlain;
  const Expr of_masked = is_plain ? Select(0 < b.Index(p.sizes.kv), Like(total, NAN), zero) : zero;
  return b.Let("factor", Select(Equal(total, zero), of_masked, Like(total, 1) / total));
}

Expr BlendOfNothing(Builder& b, const AttentionProblem& p, const Address& first, const Expr& stride,
                    int lanes, int live) {
  const ir::Register blend = b.Declare("nothing", ir::Splat(0.F, lanes));
  b.For("k", 0, b.Index(p.sizes.kv), 1, [&](const Expr& k) {
    const Expr size =
        b.Let("size", Abs(AsComputed(LoadVector(first + k * stride, lanes, live), p.params.dtype)));
    b.Set(blend, Select(size < Like(size, HUGE_VAL), blend.Get(), Like(size, NAN)));
  });
  return blend.Get();
}

}  // namespace tiletune
