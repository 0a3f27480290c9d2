// The layers that ONNX Runtime's optimiser makes of a transformer.

#include "tuner/model/operators/attention.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

using enum Function;

Attributes EpsilonOf(Op& op) { return {{"epsilon", op.Real("epsilon", 1e-12F)}}; }

// The mean and the deviation are only for training. The last output is the sum.
Arrays SkipAndNormalise(Op& op, const std::string& norm, const std::optional<Array>& beta,
                        size_t bias) {
  Expect(!op.Wants(1) && !op.Wants(2), Cause::kUnsupported,
         "its outputs for training are not supported");
  ExpectBroadcastsTo(op, op[1], op[0].shape);
  const Array sum = op.Call("Add", {Plus(op, op[0], bias), op[1]});
  return {op.Call(norm, {sum, op[2], beta}, EpsilonOf(op)), sum, sum, sum};
}

// The second output is how many tokens of each sequence the mask keeps.
Arrays EmbedLayerNormalization(Op& op) {
  op.Ignore("mask_index_type");
  const Array& tokens = op[0];
  Expect(tokens.rank() == 2, "its tokens are not [batch, length]");
  const auto embed = [&](size_t table, const Array& ids) {
    return op.Call("Gather", {op[table], ids});
  };
  Array sum =
      op.Call("Add", {embed(2, tokens), embed(3, op.Has(8) ? op[8] : Iota(op, tokens.shape[1]))});
  if (op.Has(1)) sum = op.Call("Add", {sum, embed(4, op[1])});
  const Array lengths = op.Make(Element::kI32, {tokens.shape[0]}, [&](const Terms& at) {
    if (!op.Has(7)) return Term(0);
    return Reduce(kAdd, {tokens.shape[1]}, [&](const Terms& i) {
      return Cast(Equal(Reshaped(op, op[7], tokens.shape)({at[0], i[0]}), 1), Element::kI32);
    });
  });
  return {op.Call("LayerNormalization", {sum, op[5], op[6]}, EpsilonOf(op)), lengths, sum};
}

// A mask is where each sequence ends, and perhaps where it starts; or else 0 for each masked key.
Formula IsPadding(Op& op, const Array& mask, const Sizes& scores) {
  const Size& batch = scores[0];
  if (mask.rank() == 2 || mask.rank() == 3) {
    const Array keeps =
        mask.As({mask.shape[0], 1, mask.rank() == 3 ? mask.shape[1] : 1, mask.shape.back()});
    ExpectBroadcastsTo(op, keeps, scores);
    return [=](const Terms& at) { return keeps(at) < 1; };
  }
  const bool has_starts = mask.shape == Sizes{2 * batch};
  Expect(has_starts || mask.shape == Sizes{batch} ||
             (mask.rank() == 1 && !(mask.size() - batch).is_fixed()),
         Cause::kUnsupported, "a mask of shape {} is not supported", FormatDims(mask.shape));
  if (!has_starts) op.ExpectEqual(mask.size(), batch, "its mask does not suit its batch");
  const Array key = Iota(op, scores[3]);
  return [=](const Terms& at) {
    const Term is_late = !(key(at) < mask({at[0]}));
    return has_starts ? is_late | (key(at) < mask({at[0] + batch})) : is_late;
  };
}

struct Heads {
  Array query;
  Array key;
  Array value;
};

// A padded key's score is only lowered, so a row of nothing but padding still has weights.
Array Attend(Op& op, const Heads& heads, const std::optional<Array>& mask,
             const std::optional<Array>& bias) {
  const float scale = op.Real("scale", 0);
  const Array scores =
      Scores(op, heads.query, heads.key, scale != 0 ? std::optional(scale) : std::nullopt);
  const Sizes& shape = scores.shape;
  // A bias has a column for each key, so a cache's length may follow from a mask's.
  if (bias && bias->rank() == 4 && !bias->shape[3].is_fixed())
    op.ExpectEqual(bias->shape[3], shape[3], "its bias does not suit its keys");
  if (bias) ExpectBroadcastsTo(op, *bias, shape);
  const Formula is_padding = mask ? IsPadding(op, *mask, shape) : Formula();
  const float penalty = op.Real("mask_filter_value", -10000);
  const Formula lead =
      Lead(op, shape, Converted(op, Listed(op, {shape[3] - shape[2]}), Element::kI32));
  const Array masked = op.Make(shape, [&](const Terms& at) {
    Term score = bias ? scores(at) + (*bias)(at) : scores(at);
    if (mask) score = Select(is_padding(at), score + Like(score, penalty), score);
    return op.Flag("unidirectional") ? Unless(0 < lead(at), score) : score;
  });
  return JoinHeads(op,
                   Converted(op, Blend(op, Weights(op, masked), heads.value), heads.query.element));
}

// From the three projections, side by side. The past holds both keys and values.
Arrays AttendToSelf(Op& op, const Array& projected, size_t mask, size_t past,
                    const std::optional<Array>& bias) {
  Expect(!op.Flag("do_rotary") && !op.Flag("past_present_share_buffer"), Cause::kUnsupported,
         "do_rotary and past_present_share_buffer are not supported");
  op.Ignore("rotary_embedding_dim");
  Expect(projected.rank() == 3, "its input is not [batch, length, size]");
  const Shape sizes =
      op.Ints("qkv_hidden_sizes").value_or(Shape(3, projected.shape[2].fixed() / 3));
  CheckTensorShape(sizes);
  Expect(sizes.size() == 3 && sizes[0] + sizes[1] + sizes[2] == projected.shape[2],
         "its weights are not those of queries, keys and values");
  Arrays parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    Array part = SplitHeads(op, Sliced(op, projected, 2, std::exchange(start, start + size), size),
                            op.Int("num_heads"));
    if (op.Has(past) && !parts.empty()) {
      Expect(op[past].rank() == 5 && op[past].shape[0] == 2, "its past is not keys and values");
      part = Concatenated(
          op, {Sliced(op, op[past], 0, std::ssize(parts) - 1, 1).As(Part(op[past].shape, 1)), part},
          2);
    }
    parts.push_back(part);
  }
  const Array y = Attend(op, {parts[0], parts[1], parts[2]}, op.Optional(mask), bias);
  if (!op.Wants(1)) return {y};
  const auto stackable = [](const Array& x) { return x.As(Joined({1}, x.shape)); };
  return {y, Concatenated(op, {stackable(parts[1]), stackable(parts[2])}, 0)};
}

Arrays ProjectAndAttend(Op& op) {
  const Array sums = op.Call("MatMul", {op[0], op[1]});
  return AttendToSelf(op, Plus(op, sums, 2), 3, 4, op.Optional(5));
}

Arrays QAttention(Op& op) {
  const Array projected =
      op.Call("com.microsoft::MatMulIntegerToFloat",
              {op[0], op[1], op[3], op[4], op.Optional(6), op.Optional(7), op[2]});
  return AttendToSelf(op, projected, 5, 8, std::nullopt);
}

// Keys and values that are heads already get no bias. An axis of 3 or 2 packs several of them.
Arrays MultiHeadAttention(Op& op) {
  Expect(!op.Has(8) && !op.Has(9), Cause::kUnsupported,
         "a past that shares its buffer is not supported");
  const int64_t count = op.Int("num_heads");
  Arrays parts;
  int64_t start = 0;
  for (size_t input = 0; input < 3; ++input) {
    const size_t source = op.Has(input) ? input : op.Has(1) ? 1 : 0;
    Array x = op[source];
    if (x.rank() == 5 || source != input) {
      const auto which = static_cast<int64_t>(input - source);
      Expect(x.rank() == 5 && x.shape[3] == static_cast<int64_t>(3 - source),
             "its input of shape {} does not pack heads", FormatDims(x.shape));
      x = Sliced(op, x, 3, which, 1).As({x.shape[0], x.shape[1], x.shape[2] * x.shape[4]});
    }
    if (x.rank() == 3 && op.Has(3)) {
      Expect(op[3].rank() == 1 && start + x.shape[2] <= op[3].size(), "its bias is too short");
      x = op.Call("Add", {x, Sliced(op, op[3], 0, std::exchange(start, start + x.shape[2].fixed()),
                                    x.shape[2])});
    }
    if (x.rank() != 4 || input == 0) x = SplitHeads(op, x, count);
    parts.push_back(input > 0 && op.Has(5 + input) ? Concatenated(op, {op[5 + input], x}, 2) : x);
  }
  return {Attend(op, {parts[0], parts[1], parts[2]}, op.Optional(4), op.Optional(5)), parts[1],
          parts[2]};
}

// One position is that of each sequence's first token.
Arrays RotaryEmbedding(Op& op) {
  Expect(op.Real("scale", 1) == 1 && !op.Flag("is_packed_batching"), Cause::kUnsupported,
         "scale and is_packed_batching are not supported");
  const Array& x = op[0];
  const int64_t width = 2 * op[2].shape[ToAxis(-1, op[2].rank())].fixed();
  const int64_t given = op.Int("num_heads", 0);
  const int64_t count =
      given != 0 ? given : x.shape[ToAxis(-1, x.rank())].fixed() / std::max<int64_t>(width, 1);
  const Array heads = x.rank() == 4 ? x : SplitHeads(op, x, count);
  const Array positions =
      !IsAtMost(op[1].size(), 1)
          ? op[1]
          : op.Make({1, heads.shape[2]}, [&](const Terms& at) { return op[1].As({})({}) + at[1]; });
  const Array y = Rotate(op, heads, op[2], op[3], positions);
  return {x.rank() == 4 ? y : JoinHeads(op, y)};
}

}  // namespace

OperatorTable TransformerOperators() {
  return {{"com.microsoft::Attention", ProjectAndAttend},
          {"com.microsoft::EmbedLayerNormalization", EmbedLayerNormalization},
          {"com.microsoft::GroupQueryAttention", GroupQueryAttention},
          {"com.microsoft::MultiHeadAttention", MultiHeadAttention},
          {"com.microsoft::QAttention", QAttention},
          {"com.microsoft::RotaryEmbedding", RotaryEmbedding},
          {"com.microsoft::SkipLayerNormalization",
           [](Op& op) { return SkipAndNormalise(op, "LayerNormalization", op.Optional(3), 4); }},
          {"com.microsoft::SkipSimplifiedLayerNormalization",
           [](Op& op) { return SkipAndNormalise(op, "RMSNormalization", std::nullopt, 3); }}};
}

}  // namespace tiletune::model
