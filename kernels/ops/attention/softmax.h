// What attention's generators share: its tensors, its scores, and the steps of the softmax.
#pragma once

#include "kernels/gen/term_writer.h"
#include "kernels/ops/attention/params.h"

namespace tiletune {

// A tensor that is bound, with one batch of it chosen.
struct HeadTensor {
  Address start;
  Expr head_stride;
  Expr position_stride;

  Address At(const Expr& head, const Expr& position) const {
    return start + head * head_stride + position * position_stride;
  }
};

struct AttentionOperands {
  // Binds them, with those of the formula.
  AttentionOperands(Builder& b, const AttentionProblem& problem);

  void ChooseBatch(Builder& b, const AttentionSizes& sizes, const Expr& batch);

  HeadTensor query;
  HeadTensor key;
  HeadTensor value;
  HeadTensor out;
  std::map<int, Address> of_formula;
};

// As a float, and rounded if the dtype says so.
Expr AsComputed(const Expr& stored, const DType& dtype);

// All of it, with the causal mask.
Term ScoreFormula(const AttentionProblem& problem);

// Writes the scores near one place, each shared part once.
class ScoreWriter {
 public:
  // The corner has a position on each ScoreAxis.
  ScoreWriter(Builder& b, const AttentionProblem& problem, const AttentionOperands& operands,
              const std::array<Expr, 4>& corner);

  // So far past the corner, for `live` neighbours along the axis.
  Expr At(const Expr& raw, int64_t query, int64_t key, ScoreAxis axis, const Size& live);

 private:
  const Term formula_;
  const Terms positions_;
  TermWriter writer_;
};

// What is taken off the scores of a row, given the largest so far.
Expr ShiftFor(const Expr& top);

// Of a score less that. Weights are scaled down, so that their blend of values cannot overflow.
Expr WeightFor(Builder& b, const Expr& shifted, const Size& kv);

// What a row's blend is multiplied by, given the sum of its weights.
Expr FactorFor(Builder& b, const AttentionProblem& problem, const Expr& total);

// A blend with weights of 0, which only an infinity or a NaN among the values makes other than 0.
Expr BlendOfNothing(Builder& b, const AttentionProblem& problem, const Address& first,
                    const Expr& stride, int lanes, int live);

}  // namespace tiletune
