#include "tuner/model/operators/attention.h"

#include <cmath>

#include "tuner/model/operators/control.h"
#include "tuner/model/operators/over.h"
#include "tuner/model/operators/products.h"

namespace tiletune::model {
namespace {

using enum Function;

// With the past in front, if there is one.
Array Extended(Op& op, const Array& now, size_t past) {
  return op.Has(past) ? Concatenated(op, {op[past], now}, 2) : now;
}

// A mask may stop short of the last keys, which are then masked too. In opset 23, one with a single
// column is broadcast instead.
Array Masked(Op& op, const Array& scores) {
  const Size keys = scores.shape[3];
  const std::optional<Array> mask = op.Optional(3);
  const bool may_stop = mask && mask->rank() > 0 && (op.opset() > 23 || mask->shape.back() != 1);
  const Size covered = may_stop ? mask->shape.back() : keys;
  if (mask) ExpectBroadcastsTo(op, *mask, With(scores.shape, 3, Min(covered, keys)));
  const std::optional<Array> valid =
      op.Has(6) ? std::optional(Reshaped(op, op[6], {scores.shape[0], 1, 1, 1})) : std::nullopt;
  const Array offset = op.Make(Element::kI32, valid ? valid->shape : Sizes(), [&](const Terms& at) {
    return valid ? (*valid)(at)-scores.shape[2] : op.Has(4) ? op[4].shape[2] : 0;
  });
  const Formula lead = Lead(op, scores.shape, offset);
  const int64_t left = std::min(op.Int("left_window_size", -1), kMaxModelElements);
  const int64_t window = std::min(op.Int("right_window_size", -1), kMaxModelElements);
  const int64_t right = op.Flag("is_causal") ? 0 : window;
  const Array key = Iota(op, keys);
  return op.Make(scores.shape, [&](const Terms& at) {
    Term score = scores(at);
    if (mask) {
      score = mask->element == Element::kBool ? Unless(!(*mask)(at), score)
                                              : score + Cast((*mask)(at), score.element());
      score = Guarded(at[3], covered, score, Like(score, -HUGE_VAL));
    }
    if (right >= 0) score = Unless(right < lead(at), score);
    if (left >= 0) score = Unless(lead(at) < -left, score);
    return valid ? Unless(!(key(at) < offset(at) + scores.shape[2]), score) : score;
  });
}

Arrays AttendWithMasks(Op& op) {
  op.Ignore("softmax_precision");  // It is floats at least.
  const auto heads = [&](size_t input, const char* count) {
    op.Ignore(count);
    return op[input].rank() == 4 ? op[input] : SplitHeads(op, op[input], op.Int(count));
  };
  const Array key = Extended(op, heads(1, "kv_num_heads"), 4);
  const Array value = Extended(op, heads(2, "kv_num_heads"), 5);
  const Array scores = Scores(op, heads(0, "q_num_heads"), key, op.Find<float>("scale"));
  const Array capped = Capped(op, scores);
  const Array masked = Masked(op, capped);
  const Array weights = Weights(op, masked);
  const Array y = Converted(op, Blend(op, weights, value), op[0].element);
  const Array shown =
      std::array{scores, capped, masked, weights}[ToAxis(op.Int("qk_matmul_output_mode", 0), 4)];
  return {op[0].rank() == 4 ? y : JoinHeads(op, y), key, value,
          Converted(op, shown, op[0].element)};
}

Arrays RotaryEmbedding(Op& op) {
  op.Ignore("num_heads");
  if (op[0].rank() == 4) return {Rotate(op, op[0], op[1], op[2], op.Optional(3))};
  return {JoinHeads(
      op, Rotate(op, SplitHeads(op, op[0], op.Int("num_heads")), op[1], op[2], op.Optional(3)))};
}

// Each head keeps a matrix, to which each token adds its key times its value.
class LinearAttention {
 public:
  explicit LinearAttention(Op& op) : op_(op) {
    op.Ignore("chunk_size");  // It changes no result.
    const Sizes state = {value_.shape[0], value_.shape[1], key_.shape[3], value_.shape[3]};
    first_ = op.Has(3) ? op[3] : Filled(op, op[0].element, state, 0);
    const std::string otherwise = "its inputs' shapes do not suit each other";
    const auto suits = [&](const Array& x) {
      ExpectSameShape(op, {x.shape[0], x.shape[2]}, {state[0], value_.shape[2]}, otherwise);
      return heads_ % x.shape[1] == 0;
    };
    ExpectSameShape(op, first_.shape, state, otherwise);
    op.ExpectEqual(query_.shape[3], state[2], otherwise);
    Expect(suits(query_) && suits(key_) && suits(value_) && state[1] % key_.shape[1] == 0, "{}",
           otherwise);
  }

  Arrays Run() const {
    Arrays results =
        Repeat(op_, value_.shape[2], {Converted(op_, first_, Element::kF32)},
               [&](const Array& number, const Arrays& state) {
                 const Array next = Update(state[0], number);
                 return Joined({next, Read(next, number)}, op_.Wants(2) ? Arrays{next} : Arrays());
               });
    Arrays outputs = {Converted(op_, JoinHeads(op_, Moved(op_, results[1], 0, 2)), op_[0].element),
                      Converted(op_, results[0], first_.element)};
    if (op_.Wants(2))
      outputs.push_back(Converted(op_, Moved(op_, results[2], 0, 1), first_.element));
    return outputs;
  }

 private:
  // A token's vector for each of so many heads, of which neighbours may share one.
  Array Token(const Array& x, const Array& number, const Size& heads) const {
    const Array now = PartForTurn(op_, x, 2, number);
    return op_.Make(Element::kF32, With(now.shape, 1, heads), [&](const Terms& at) {
      return now(With(at, 1, FloorDivide(at[1], heads / now.shape[1])));
    });
  }

  // By head, or for all, as a factor of the state.
  Array Rate(size_t input, const Array& number) const {
    const Sizes& shape = op_[input].shape;
    const int64_t heads = first_.shape[1].fixed();
    ExpectSameShape(
        op_, Part(shape, 0, 2), {value_.shape[0], value_.shape[2]},
        fmt::format("its input of shape {} does not have a row for each token", FormatDims(shape)));
    Expect(shape.size() == 3, "its input {} is not [batch, length, heads]", input);
    const Array rate = Token(SplitHeads(op_, op_[input], shape[2] == 1 ? 1 : heads), number, heads);
    const Array factor = rate.As(Joined(rate.shape, {1}));
    ExpectBroadcastsTo(op_, factor, first_.shape);
    return factor;
  }

  Array Update(Array state, const Array& number) const {
    const Array key = Token(key_, number, state.shape[1]);
    Array value = Token(value_, number, state.shape[1]);
    if (rule_.starts_with("gated"))
      state = op_.Call("Mul", {state, op_.Call("Exp", {Rate(4, number)})});
    if (rule_.ends_with("delta")) {
      const Array beta = Rate(5, number);
      Expect(beta.shape[2] == 1, "its beta has more than one value for a head");
      value = op_.Make(value.shape, [&](const Terms& at) {
        const Term recalled = Reduce(kAdd, {key.shape[2]}, [&](const Terms& i) {
          return key(With(at, 2, i[0])) * state({at[0], at[1], i[0], at[2]});
        });
        return beta({at[0], at[1], 0, 0}) * (value(at) - recalled);
      });
    }
    return op_.Make(state.shape, [&](const Terms& at) {
      return state(at) + key(Part(at, 0, 3)) * value({at[0], at[1], at[3]});
    });
  }

  Array Read(const Array& state, const Array& number) const {
    const Array query = Token(query_, number, heads_);
    const Size size = query.shape[2];
    const float scale = op_.Real("scale", 0);
    return op_.Make(With(query.shape, 2, state.shape[3]), [&](const Terms& at) {
      const Term head = FloorDivide(at[1], heads_ / state.shape[1]);
      const Term sum = Reduce(kAdd, {size}, [&](const Terms& i) {
        return query(With(at, 2, i[0])) * state({at[0], head, i[0], at[2]});
      });
      return sum * Like(sum, scale != 0 ? scale : 1 / std::sqrt(size.fixed()));
    });
  }

  Op& op_;
  const std::string rule_ = op_.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const Array query_ = SplitHeads(op_, op_[0], op_.Int("q_num_heads"));
  const Array key_ = SplitHeads(op_, op_[1], op_.Int("kv_num_heads"));
  const Array value_ = SplitHeads(
      op_, op_[2], op_.Int(op_.Int("v_num_heads", 0) != 0 ? "v_num_heads" : "kv_num_heads"));
  // Of the output.
  const int64_t heads_ = Max(query_.shape[1], value_.shape[1]).fixed();
  Array first_;
};

}  // namespace

Array SplitHeads(Op& op, const Array& x, int64_t heads) {
  const std::string otherwise =
      fmt::format("the shape {} does not make {} heads", FormatDims(x.shape), heads);
  Expect(x.rank() == 3, "{}", otherwise);
  const Size size = EachOf(op, x.shape[2], heads, otherwise);
  return Moved(op, Reshaped(op, x, {x.shape[0], x.shape[1], heads, size}), 2, 1);
}

Array JoinHeads(Op& op, const Array& x) {
  return Moved(op, x, 1, 2).As({x.shape[0], x.shape[2], x.shape[1] * x.shape[3]});
}

// The heads that share a key or a value are the rows of one matrix.
Array Blend(Op& op, const Array& weights, const Array& value) {
  const Sizes& w = weights.shape;
  const std::string otherwise =
      fmt::format("heads of shape {} do not suit {}", FormatDims(value.shape), FormatDims(w));
  Expect(w.size() == 4 && value.rank() == 4, "{}", otherwise);
  op.ExpectEqual(value.shape[0], w[0], otherwise);
  const Size sharers =
      w[1] == value.shape[1] ? 1 : EachOf(op, w[1], value.shape[1].fixed(), otherwise);
  const Array rows = Reshaped(op, Converted(op, weights, value.element),
                              {w[0], value.shape[1], sharers * w[2], w[3]});
  return Reshaped(op, MatMul(op, {rows}, {value}), With(w, 3, value.shape[3]));
}

Array Scores(Op& op, const Array& query, const Array& key, std::optional<float> scale) {
  Expect(key.rank() == 4 && IsReal(key.element), "its keys of shape {} are not heads of reals",
         FormatDims(key.shape));
  const Array sums = Blend(op, query, Moved(op, key, 2, 3));
  return op.Make(sums.shape, [&](const Terms& at) {
    return sums(at) * Like(sums(at), scale ? *scale : 1 / std::sqrt(key.shape[3].fixed()));
  });
}

Array Capped(Op& op, const Array& scores) {
  const float cap = op.Real("softcap", 0);
  return cap <= 0 ? scores : op.Make(scores.shape, [&](const Terms& at) {
    return Like(scores(at), cap) * Apply(kTanh, {scores(at) / Like(scores(at), cap)});
  });
}

Array Weights(Op& op, const Array& scores) {
  const Over over(op, scores, {3});
  const Array top = op.Make(over.kept(), [&](const Terms& at) {
    const Term largest = over(kMax, at, scores);
    return Select(Equal(largest, Like(largest, -HUGE_VAL)), 0, largest);
  });
  const Array power =
      op.Make(scores.shape, [&](const Terms& at) { return ExpBelow(scores(at), top(at)); });
  const Array share = op.Make(over.kept(), [&](const Terms& at) {
    const Term sum = over(kAdd, at, power);
    return Select(Equal(sum, 0), 0, 1 / sum);
  });
  const Array weights =
      op.Make(scores.shape, [&](const Terms& at) { return power(at) * share(at); });
  MarkSoftmax(op, weights, scores, true);
  return weights;
}

Formula Lead(Op& op, const Sizes& scores, const Array& offset) {
  const Array query = Iota(op, scores[2]).Along(2, 4);
  const Array key = Iota(op, scores[3]);
  return [=](const Terms& at) { return key(at) - (query(at) + offset(at)); };
}

Term Unless(const Term& is_masked, const Term& score) {
  return Select(is_masked, Like(score, -HUGE_VAL), score);
}

Array Rotate(Op& op, const Array& x, const Array& cosines, const Array& sines,
             const std::optional<Array>& positions) {
  const auto [batch, length, size] = std::tuple(x.shape[0], x.shape[2], x.shape[3].fixed());
  const int64_t turned =
      op.Int("rotary_embedding_dim", 0) != 0 ? op.Int("rotary_embedding_dim") : size;
  const int64_t pairs = turned / 2;
  Expect(turned > 0 && turned <= size && turned % 2 == 0 && cosines.rank() == (positions ? 2 : 3) &&
             cosines.shape.back().fixed() >= pairs,
         "tables of shape {} do not suit heads of {}", FormatDims(cosines.shape),
         FormatDims(x.shape));
  const auto for_tokens = [&](const Array& table) {
    op.graph().KeepExact(table.id);
    const Array rows = positions ? op.Call("Gather", {table, *positions}) : table;
    const std::string otherwise = "it does not have a position for each token";
    Expect(rows.rank() == 3, "{}", otherwise);
    ExpectSameShape(op, Broadcast(op, Part(rows.shape, 0, 2), {batch, length}), {batch, length},
                    otherwise);
    return rows;
  };
  ExpectSameShape(op, cosines.shape, sines.shape, "its cosines and sines differ in shape");
  const Array cosine = for_tokens(cosines);
  return TurnPairs(op, x, {cosine, for_tokens(sines), pairs, op.Flag("interleaved")});
}

Array TurnPairs(Op& op, const Array& x, const Angles& by) {
  // One of a pair, whose other is so far on.
  const auto turned = [&](const Terms& at, const Term& pair, const Term& own, int64_t to_other) {
    const Terms angle = {at[0], at[2], pair};
    const Term other = x({at[0], at[1], at[2], own + to_other}) * by.sines(angle);
    return x({at[0], at[1], at[2], own}) * by.cosines(angle) + (to_other > 0 ? -other : other);
  };
  const Size rest = x.shape[3] - 2 * by.pairs;
  if (!by.is_interleaved) {
    return op.Make(x.element, x.shape, [&](const Terms& at) {
      return Choose(at[3], {by.pairs, by.pairs, rest}, [&](size_t part, const Term& i) {
        return part == 2 ? x(at) : turned(at, i, at[3], part == 0 ? by.pairs : -by.pairs);
      });
    });
  }
  const Array pairs =
      op.Make(x.element, Joined(Part(x.shape, 0, 3), {by.pairs, 2}), [&](const Terms& at) {
        return Guarded(at[4], 1, turned(at, at[3], at[3] * 2, 1),
                       turned(at, at[3], at[3] * 2 + 1, -1));
      });
  return Concatenated(
      op, {pairs.As(With(x.shape, 3, 2 * by.pairs)), Sliced(op, x, 3, 2 * by.pairs, rest)}, 3);
}

OperatorTable AttentionOperators() {
  return {{"Attention", AttendWithMasks},
          {"LinearAttention", [](Op& op) { return LinearAttention(op).Run(); }},
          {"RotaryEmbedding", RotaryEmbedding}};
}

}  // namespace tiletune::model
