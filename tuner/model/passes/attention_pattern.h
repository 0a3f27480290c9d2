// Finds attention in a graph as it was lowered, however an exporter has spelled it: a product, any
// formula of each of its elements, a softmax, and another product.
#pragma once

#include "kernels/ops/attention/params.h"
#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// The terms are over the positions of a ScoreAxis each, and one along the size of a head.
inline constexpr int kSizeAxis = kKeyAxis + 1;

// The query times the key. It reads no value of the graph.
inline Term UnboundScore() { return {Read{-1, {}}, Element::kF32, {}}; }
bool HasRawScore(const Term& term);

struct AttentionPattern {
  // Of the scores.
  Sizes shape;
  int64_t d;
  int64_t dv;
  Term query;
  Term key;
  Term value;
  // Of UnboundScore, and of values of the graph.
  Term score;
  SoftmaxKind softmax;
  bool is_bfloat16;
  // Of the steps that it would replace.
  std::set<std::string> nodes;
  // Whether the result has its queries last, as one of images does.
  bool is_transposed = false;
};

// Empty unless the value is the second product, and nothing else reads what lies between the two.
std::optional<AttentionPattern> FindAttention(const Graph& graph, int id,
                                              const std::vector<std::set<int>>& readers);

// What integers come to as an index, if they are only sums and multiples of positions and sizes.
std::optional<Term> AsIndex(const Term& integers);

}  // namespace tiletune::model
