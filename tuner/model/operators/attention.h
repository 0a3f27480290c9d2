// What ONNX's attention layers and ONNX Runtime's have in common.
#pragma once

#include "tuner/model/operators/arrays.h"

namespace tiletune::model {

// From [batch, length, heads * size] to [batch, heads, length, size], and back.
Array SplitHeads(Op& op, const Array& x, int64_t heads);
Array JoinHeads(Op& op, const Array& x);

// These are [batch, heads, queries, keys]. Several heads of queries may share one of keys.
Array Scores(Op& op, const Array& query, const Array& key, std::optional<float> scale);
// The softmax. A row that is wholly masked gives zeros.
Array Weights(Op& op, const Array& scores);
// [batch, heads, queries, size].
Array Blend(Op& op, const Array& weights, const Array& value);

// How far each key is after its query, when the first query is at `offset`.
Formula Lead(Op& op, const Sizes& scores, const Array& offset);
// The score, or minus infinity.
Term Unless(const Term& is_masked, const Term& score);

// Turns pairs of each head's first values. `x` is [batch, heads, length, size], and the tables are
// by position, which is [batch, length]; with no positions they are by batch and length themselves.
Array Rotate(Op& op, const Array& x, const Array& cosines, const Array& sines,
             const std::optional<Array>& positions);

}  // namespace tiletune::model
