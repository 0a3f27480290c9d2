// What ONNX's attention layers and ONNX Runtime's have in common.
#pragma once

#include "tuner/model/operators/arrays.h"

namespace tiletune::model {

// From [batch, length, heads * size] to [batch, heads, length, size], and back.
Array SplitHeads(Op& op, const Array& x, int64_t heads);
Array JoinHeads(Op& op, const Array& x);

// These are [batch, heads, queries, keys]. Several heads of queries may share one of keys.
Array Scores(Op& op, const Array& query, const Array& key, std::optional<float> scale);
// Within the node's softcap, if it has one.
Array Capped(Op& op, const Array& scores);
// The softmax. A row that is wholly masked gives zeros.
Array Weights(Op& op, const Array& scores);
// [batch, heads, queries, size].
Array Blend(Op& op, const Array& weights, const Array& value);

// How far each key is after its query, when the first query is at `offset`.
Formula Lead(Op& op, const Sizes& scores, const Array& offset);
// The score, or minus infinity.
Term Unless(const Term& is_masked, const Term& score);

struct Angles {
  // They broadcast to [batch, length, pairs].
  Array cosines;
  Array sines;
  int64_t pairs;
  // Whether a pair are neighbours. If not, they are `pairs` apart.
  bool is_interleaved;
};

// Turns pairs of each head's first values. `x` is [batch, heads, length, size].
Array TurnPairs(Op& op, const Array& x, const Angles& by);
// The same, as the node's attributes say. The tables are by position, which is [batch, length];
// with no positions they are by batch and length themselves.
Array Rotate(Op& op, const Array& x, const Array& cosines, const Array& sines,
             const std::optional<Array>& positions);

Arrays GroupQueryAttention(Op& op);

}  // namespace tiletune::model
