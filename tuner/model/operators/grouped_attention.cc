// ONNX Runtime's attention layer for decoders, with its cache. attention.h declares it.

#include "tuner/model/operators/attention.h"

namespace tiletune::model {
namespace {

enum GroupedInput : uint8_t {
  kQueries,
  kKeys,
  kValues,
  kPastKeys,
  kPastValues,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositionIds,
  kScoreBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths
};

// A cache either grows by each run's tokens, or is a buffer of a fixed length. One that is only as
// long as a window drops its oldest rows, many at a time.
class GroupedAttention {
 public:
  explicit GroupedAttention(Op& op) : op_(op) {
    op.Choice("k_quant_type", {"NONE"});
    op.Choice("v_quant_type", {"NONE"});
    Expect(!op.Has(kPositionIds) && !op.Has(kQueryLengths) && op.Int("qk_output", 0) == 0,
           Cause::kUnsupported, "position_ids, query_seqlens and qk_output are not supported");
    Expect(op[kQueries].rank() == 3, "its queries are not [batch, length, size]");
    Expect(!op.Has(kPastKeys) || op[kPastKeys].rank() == 4,
           "its past is not [batch, heads, length, size]");
    length_ = op[kQueries].shape[1];
  }

  Arrays Run() {
    const auto [query, key, value] = Heads();
    if (op_.Has(kPastKeys))
      op_.ExpectEqual(op_[kPastKeys].shape[3], key.shape[3], "its past has heads of another size");
    MeasureCache();
    const Array keys = AfterPast(kPastKeys, Turned(Normalised(key, kKeyNorm, "k_norm_epsilon")));
    const Array values = AfterPast(kPastValues, value);
    const float scale = op_.Real("scale", 0);
    const Array scores = Scores(op_, Turned(Normalised(query, kQueryNorm, "q_norm_epsilon")),
                                InSight(keys), scale != 0 ? std::optional(scale) : std::nullopt);
    const Array blend = Blend(op_, WeightsWithSinks(Masked(Capped(op_, scores))), InSight(values));
    return {JoinHeads(op_, Converted(op_, blend, query.element)), Present(keys), Present(values)};
  }

 private:
  void MeasureCache() {
    const Size past = op_.Has(kPastKeys) ? op_[kPastKeys].shape[2] : 0;
    const Array last = Reshaped(op_, op_[kLastPositions], {op_[kQueries].shape[0]});
    const std::optional<Size> total = op_.KnownSize(op_[kTotalLength].As({}));
    const bool has_room = past.is_fixed() && past != 0;
    is_windowed_ = op_.Flag("sliding_window_cache") && has_room;
    if (is_windowed_ || (has_room && total && IsAtMost(*total, past))) {
      Expect(!is_windowed_ || (window_ > 0 && window_ <= past),
             "its cache of {} does not hold a window of {}", past, window_);
      capacity_ = past.fixed();
      before_ =
          AsExtent(op_, op_.Measure(op_.DimNameOf(kLastPositions), last({0}) + 1, total) - length_);
    } else {
      before_ = past;
      const std::string otherwise = "its total length is not that of its past and its queries";
      // Written so, whichever is open is seen to follow from the others.
      if (total)
        total->is_fixed() ? op_.ExpectEqual(past, *total - length_, otherwise)
                          : op_.ExpectEqual(*total, past + length_, otherwise);
    }
    const Term whole = Cast(before_ + length_, Element::kI32);
    op_.Check(
        last.shape,
        [&](const Terms& at) {
          const Term is_whole = Equal(last(at) + 1, whole);
          return total || capacity_ ? is_whole
                                    : is_whole & Equal(op_[kTotalLength].As({})({}), whole);
        },
        "has padding, or lengths that do not suit its cache; give a 1 in the mask for each token "
        "so far, and run each sequence by itself");
  }

  std::array<Array, 3> Heads() const {
    const int64_t heads = op_.Int("num_heads");
    const int64_t shared = op_.Int("kv_num_heads");
    CheckTensorShape(Shape{heads, shared});
    if (!op_.Has(kKeys)) {
      const Arrays parts = SplitInto(op_, SplitHeads(op_, op_[kQueries], heads + 2 * shared), 1,
                                     {heads, shared, shared});
      return {parts[0], parts[1], parts[2]};
    }
    const Array query = SplitHeads(op_, op_[kQueries], heads);
    const auto like_queries = [&](size_t input) {
      return Fitted(op_, SplitHeads(op_, op_[input], shared), With(query.shape, 1, shared),
                    "its keys and values do not suit its queries");
    };
    const Array key = like_queries(kKeys);
    return {query, key, like_queries(kValues)};
  }

  Array Normalised(const Array& x, size_t gain, const char* own_epsilon) const {
    const float epsilon = op_.Real(own_epsilon, op_.Real("qk_norm_epsilon", 1e-6F));
    return op_.Has(gain) ? op_.Call("RMSNormalization", {x, op_[gain]}, {{"epsilon", epsilon}}) : x;
  }

  // The package gets only the rows of the tables that a run can reach.
  Array Turned(const Array& x) const {
    const bool is_interleaved = op_.Flag("rotary_interleaved");
    if (!op_.Flag("do_rotary")) return x;
    const Size end = before_ + length_;
    const auto rows = [&](const Array& table) {
      Expect(table.rank() == 2 && table.shape[1] == op_[kCosines].shape.back() &&
                 2 * table.shape[1] <= x.shape[3],
             "a table of shape {} does not suit heads of {}", FormatDims(table.shape), x.shape[3]);
      op_.ExpectAtMost(end, table.shape[0], "it has more tokens than its tables have rows");
      const Array reached =
          op_.IsConstant(table) ? Sliced(op_, table, 0, 0, Min(table.shape[0], end.high())) : table;
      return Sliced(op_, reached, 0, before_, length_);
    };
    const Array cosines = rows(op_[kCosines]);
    return TurnPairs(op_, x,
                     {cosines, rows(op_[kSines]), cosines.shape[1].fixed(), is_interleaved});
  }

  // How many of so many tokens the cache holds.
  Size Resident(const Size& tokens) const {
    if (!is_windowed_) return tokens;
    const int64_t dropped_at_once = *capacity_ - window_ + 1;
    return Clamp(tokens - RoundUp(Max(tokens - *capacity_, 0), dropped_at_once), 0, *capacity_);
  }

  Array AfterPast(size_t past, const Array& now) const {
    if (!op_.Has(past)) return now;
    Expect(op_[past].element == now.element, Cause::kUnsupported,
           "a quantised cache is not supported");
    Expect(op_[past].rank() == 4 && op_[past].shape[2] == op_[kPastKeys].shape[2],
           "its past keys and values differ in length");
    return Concatenated(
        op_, {capacity_ ? Sliced(op_, op_[past], 2, 0, Resident(before_)) : op_[past], now}, 2);
  }

  // Without those that are before every query's window.
  Array InSight(const Array& all) const {
    if (window_ <= 0 || window_ >= all.shape[2].high()) return all;
    const Size count = Min(all.shape[2], length_ + (window_ - 1));
    return Sliced(op_, all, 2, Max(all.shape[2] - (length_ + (window_ - 1)), 0), count);
  }

  Array Present(const Array& all) const {
    if (!capacity_) return all;
    const Size kept = Resident(before_ + length_);
    return op_.Make(all.element, With(all.shape, 2, *capacity_), [&](const Terms& at) {
      const Term row = all(With(at, 2, at[2] + (all.shape[2] - kept)));
      return Guarded(at[2], kept, row, Like(row, 0));
    });
  }

  Array Masked(const Array& scores) const {
    const Size keys = scores.shape[3];
    std::optional<Array> bias = op_.Optional(kScoreBias);
    if (bias) {
      Expect(bias->rank() == 4, "its bias is not [batch, heads, queries, keys]");
      op_.ExpectAtMost(before_ + length_, bias->shape[3], "its bias is too short");
      bias = Sliced(op_, *bias, 3, before_ + length_ - keys, keys);
      ExpectBroadcastsTo(op_, *bias, scores.shape);
    }
    const Formula lead =
        Lead(op_, scores.shape, Converted(op_, Listed(op_, {keys - length_}), Element::kI32));
    const bool is_causal = op_.Flag("causal", true);
    return op_.Make(scores.shape, [&](const Terms& at) {
      Term score = bias ? scores(at) + (*bias)(at) : scores(at);
      if (window_ > 0 && window_ < keys.high()) score = Unless(lead(at) < 1 - window_, score);
      return is_causal ? Unless(0 < lead(at), score) : score;
    });
  }

  // A sink is one more score, which takes its share of the weight and has no value.
  Array WeightsWithSinks(const Array& scores) const {
    const bool is_smooth = op_.Int("smooth_softmax", 0) == 1;
    if (!is_smooth && !op_.Has(kSinks)) return Weights(op_, scores);
    const Array sinks = op_.Make(With(scores.shape, 3, 1), [&](const Terms& at) {
      return op_.Has(kSinks) ? op_[kSinks].As({scores.shape[1]})({at[1]})
                             : LiteralOf(0, scores.element);
    });
    return Sliced(op_, Weights(op_, Concatenated(op_, {scores, sinks}, 3)), 3, 0, scores.shape[3]);
  }

  Op& op_;
  const int64_t window_ = op_.Int("local_window_size", -1);
  // The tokens of this run, and all those before them.
  Size length_;
  Size before_;
  // Of a cache that is a buffer.
  std::optional<int64_t> capacity_;
  bool is_windowed_ = false;
};

}  // namespace

Arrays GroupQueryAttention(Op& op) { return GroupedAttention(op).Run(); }

}  // namespace tiletune::model
