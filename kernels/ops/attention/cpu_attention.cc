#include "kernels/ops/attention/cpu_attention.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/gen/elementary.h"
#include "kernels/gen/outer_product.h"
#include "kernels/gen/prologue.h"
#include "kernels/gen/shuffles.h"
#include "kernels/gen/work_items.h"
#include "kernels/ops/attention/cpu_blend.h"
#include "kernels/ops/attention/softmax.h"
#include "kernels/ops/matmul/register_tile.h"

namespace tiletune {
namespace {

using ir::Scalar;

// A lone query does little with each key, and so fetches those that lie this far ahead.
constexpr int64_t kBytesAhead = 3072;
constexpr int64_t kMaxLoneVectors = 8;

Expr Plus(const Expr& a, const Expr& b) { return a + b; }

int64_t LargestDivisor(int64_t whole, int64_t most) {
  while (whole % most != 0) --most;
  return most;
}

class CpuAttention {
 public:
  CpuAttention(const AttentionProblem& problem, const AttentionSchedule& schedule)
      : p_(problem), s_(Clamped(problem, schedule)) {}

  Plan Generate() {
    if (p_.prologue) {
      prologue_.emplace(b_, *p_.prologue, Address{x_.query.start.buffer, 0}, lanes_);
      made_queries_ = Scratch("made_queries", rows_ * w_.d);
    }
    const Range mine = Share(b_, "head", b_.Index(n_.batch * w_.kv_heads),
                             b_.item() / s_.query_parts % s_.head_parts, s_.head_parts);
    b_.For("head", mine.begin, mine.end, 1, [&](const Expr& index) {
      batch_ = b_.Let("batch", n_.batch == 1 ? 0 : index / w_.kv_heads);
      kv_head_ = b_.Let("kv_head", index % w_.kv_heads);
      x_.ChooseBatch(b_, n_, batch_);
      const Size lone = LoneQueries(n_.q, lanes_);
      b_.If(0 < b_.Index(n_.q - lone), [&] { AttendInTiles(n_.q - lone); });
      ForMine(lone, w_.sharers() / together_, [&](const Expr& query, const Expr& group) {
        AttendAlone(kv_head_ * w_.sharers() + group * together_, b_.Index(n_.q - lone) + query);
      });
    });
    plan_.stages.push_back({b_.Finish(), items_ * Min(n_.batch * n_.q, 1), slots_});
    return plan_;
  }

 private:
  // A tile of queries.
  struct Queries {
    Expr head;
    Expr first;
    Size live;
    int64_t vectors;
  };

  // The parts take turns, since under a causal mask the later queries are more work.
  void ForMine(const Size& count, int64_t each,
               const std::function<void(const Expr&, const Expr&)>& body) {
    if (count.high() <= 0) return;
    b_.For("unit", b_.item() % s_.query_parts, b_.Index(count * each), s_.query_parts,
           [&](const Expr& unit) {
             b_.If(unit < b_.Index(count * each),
                   [&] { body(b_.Let("which", unit / each), b_.Let("sharer", unit % each)); });
           });
  }

  // What a run leaves over is single vectors, and then part of one.
  void AttendInTiles(const Size& count) {
    if (count.high() <= 0) return;
    if (s_.pack) PackKeysAndValues();
    const Expr may_skip = w_.is_causal ? HasFiniteValues() : ir::Splat(0, ir::kBool);
    Size done = 0;
    const auto take = [&](const Size& tiles, const Size& live) {
      const int64_t vectors = CeilDiv(live.high(), lanes_);
      ForMine(tiles, w_.sharers(), [&](const Expr& tile, const Expr& sharer) {
        const Expr first = b_.Let("first", b_.Index(done) + tile * (vectors * lanes_));
        AttendTile({b_.Let("head", kv_head_ * w_.sharers() + sharer), first, live, vectors},
                   may_skip);
      });
      done += tiles * live;
    };
    take(count / s_.queries, s_.queries);
    if (!count.is_fixed() && s_.queries > lanes_) take(count % s_.queries / lanes_, lanes_);
    const Size rest = count % (count.is_fixed() ? s_.queries : lanes_);
    take(Min(rest, 1), rest);
  }

  void AttendTile(const Queries& tile, const Expr& may_skip) {
    PackQueries(tile);
    for (int64_t v = 0; v < tile.vectors; ++v) {
      for (const Address& top : {tops_, old_tops_}) Fill(top + v * lanes_, -HUGE_VAL);
      Fill(totals_ + v * lanes_, 0);
    }
    b_.For("i", 0, tile.live.high() * blend_stride_, lanes_,
           [&](const Expr& i) { Fill(blend_ + i, 0); });

    const Expr seen = Max(tile.first + b_.Index(tile.live + n_.kv - n_.q), 0);
    const int64_t step = 2 * s_.keys;
    const Expr end =
        b_.Let("end", Select(may_skip, Min((seen + (step - 1)) / step * step, kv_), kv_));
    b_.For("block", 0, end, s_.block * s_.keys, [&](const Expr& begin) {
      const Range keys{begin, b_.Let("block_end", Min(begin + s_.block * s_.keys, end))};
      ForDepth(b_, keys, n_.kv, s_.keys,
               [&](const Expr& key, int count) { ScoreTile(tile, key, count, keys); });
      for (int done = 0, count = 0; done < tile.vectors; done += count) {
        count = static_cast<int>(
            std::bit_floor<unsigned>(std::min<int64_t>(tile.vectors - done, m_.registers / 8)));
        WeighBlock(done * lanes_, count * lanes_, keys);
      }
      const Expr first_word = b_.Let("first_word", keys.begin / m_.depth);
      const auto values = [&](const Expr& word, const Expr& column, int live) {
        return s_.pack ? LoadVector(*packed_values_ + word * blend_stride_ + column, lanes_, lanes_)
                       : LoadStored(x_.value.At(kv_head_, word) + column, live);
      };
      AddToBlend(b_,
                 {m_, Axis::Balanced(tile.live.high(), s_.rows),
                  Axis::WithRemainder(w_.dv, s_.columns), scores_ + (0 - first_word * s_.queries),
                  1, s_.queries, values, blend_, blend_stride_, corrections_},
                 {first_word, (keys.end + (m_.depth - 1)) / m_.depth});
    });
    Finish(tile.live, [&](const Expr& row) { return x_.out.At(tile.head, tile.first + row); });
  }

  using QueryRows = std::function<Address(const Expr& index)>;

  // So many neighbours along the heads or the queries. A prologue makes them here.
  QueryRows QueriesFrom(const Expr& head, const Expr& query, const Size& count, ScoreAxis axis) {
    const QueryRows stored = [=, this](const Expr& i) {
      return axis == kHeadAxis ? x_.query.At(head + i, query) : x_.query.At(head, query + i);
    };
    if (!prologue_) return stored;
    const QueryRows made = [this](const Expr& i) { return *made_queries_ + i * w_.d; };
    b_.For("row", 0, b_.Index(count), 1, [&](const Expr& i) {
      const HeadStrides& s = n_.query;
      const auto rows = [&](const Size& stride) { return b_.Index(stride / w_.d); };
      const Expr row = rows(s.start) + batch_ * rows(s.batch) + head * rows(s.head) +
                       query * rows(s.position) + i * rows(axis == kHeadAxis ? s.head : s.position);
      prologue_->WriteRow(b_, row, b_.Let("made", made(i)));
    });
    return made;
  }

  // Transposed, as the panel of a matmul whose rows are the keys. Lanes past the end repeat the
  // last.
  void PackQueries(const Queries& tile) {
    const QueryRows queries = QueriesFrom(tile.head, tile.first, tile.live, kQueryAxis);
    b_.For("lane", 0, tile.vectors * lanes_, lanes_, [&](const Expr& lane) {
      ForDepth(b_, {0, w_.d}, w_.d, m_.values(), [&](const Expr& i, int count) {
        std::vector<Expr> rows;
        for (int row = 0; row < lanes_; ++row) {
          const Expr at = tile.live == tile.vectors * lanes_
                              ? lane + row
                              : Min(lane + row, b_.Index(tile.live - 1));
          rows.push_back(
              b_.Let("query", Bitcast(LoadOperand(queries(at) + i, count), Scalar::kF32)));
        }
        const std::vector<Expr> words = Interleave(b_, rows, 1);
        for (int64_t word = 0; word * m_.depth < count; ++word) {
          b_.Store(queries_ + (i + word * m_.depth) * (tile.vectors * lanes_) + lane * m_.depth,
                   Bitcast(words[word], m_.data), m_.values());
        }
      });
    });
  }

  void PackKeysAndValues() {
    const int64_t key_stride = RoundUp(w_.d, m_.values());
    packed_keys_ = Scratch("packed_keys", n_.kv.high() * key_stride, m_.data);
    packed_values_ = Scratch("packed_values", CeilDiv(n_.kv.high(), m_.depth) * blend_stride_);
    b_.For("k", 0, kv_, 1, [&](const Expr& k) {
      ForDepth(b_, {0, w_.d}, w_.d, m_.values(), [&](const Expr& i, int count) {
        b_.Store(*packed_keys_ + k * key_stride + i, LoadOperand(x_.key.At(kv_head_, k) + i, count),
                 m_.values());
      });
    });
    ForDepth(b_, {0, kv_}, n_.kv, m_.depth, [&](const Expr& k, int keys) {
      ForDepth(b_, {0, w_.dv}, w_.dv, lanes_, [&](const Expr& i, int count) {
        const auto row = [&](int key) {
          const Address from = x_.value.At(kv_head_, k + key) + i;
          return m_.depth == 1 ? LoadStored(from, count) : LoadVector(from, lanes_, count);
        };
        b_.Store(*packed_values_ + k / m_.depth * blend_stride_ + i, AsWords(keys, row), lanes_);
      });
    });
  }

  // Masked keys can be skipped unless a weight of 0 would make a NaN of their values.
  Expr HasFiniteValues() {
    const ir::Register all = b_.Declare("all", ir::Splat(0.F, lanes_));
    ForDepth(b_, {0, w_.dv}, w_.dv, lanes_, [&](const Expr& column, int live) {
      const Expr nothing = ValuesTimesZero(column, live);
      b_.Set(all, all.Get() + nothing);
    });
    return b_.Let("is_finite", Equal(FoldLanes(b_, all.Get(), Plus), ir::Splat(0.F, 1)));
  }

  void ScoreTile(const Queries& tile, const Expr& key, int count, const Range& block) {
    const auto locate = [&](const Expr& /*run*/) {
      const Expr stride = s_.pack ? RoundUp(w_.d, m_.values()) : x_.key.position_stride;
      const Address first =
          b_.Let("keys", (s_.pack ? *packed_keys_ : x_.key.At(kv_head_, 0)) + key * stride);
      std::vector<Address> rows;
      for (int row = 0; row < count; ++row) rows.push_back(first + stride * row);
      return rows;
    };
    const Panel panel = Panel::Packed({tile.vectors * lanes_, m_.depth, m_.values()}, queries_);
    const TileSums sums = MultiplyTile(b_, m_, {count, w_.d, locate}, panel, {0, w_.d},
                                       m_.by_lane() ? m_.values() : 4 * m_.depth, {});
    ScoreWriter writer(b_, p_, x_, {batch_, tile.head, tile.first, key});
    const Address scores = b_.Let("scores", scores_ + (key - block.begin) * s_.queries);
    for (int64_t lane = 0; lane < tile.vectors * lanes_; lane += lanes_) {
      Expr top = Load(tops_ + lane);
      for (int row = 0; row < count; ++row) {
        const Expr score = writer.At(sums[row][lane / lanes_], lane, row, kQueryAxis,
                                     Min(tile.live - lane, lanes_));
        b_.Store(scores + (row * s_.queries + lane), score, lanes_);
        top = b_.Let("top", Max(score, top));
      }
      b_.Store(tops_ + lane, top, lanes_);
    }
  }

  // Scores become weights where they lie, and all that went before is scaled to match them. Several
  // vectors go as one, so that their long chains of instructions are interleaved.
  void WeighBlock(int first, int lanes, const Range& block) {
    const auto load = [&](const Address& from) {
      return b_.Let("x", LoadVector(from + first, lanes, lanes));
    };
    const Expr top = load(tops_);
    const Expr shift = b_.Let("shift", ShiftFor(top));
    const Expr correction = b_.Let("correction", ExpOfSmall(b_, load(old_tops_) - shift));
    b_.Store(old_tops_ + first, top, lanes);
    b_.Store(corrections_ + first, correction, lanes);
    const ir::Register total = b_.Declare("total", Like(top, 0));
    ForDepth(b_, block, n_.kv, m_.depth, [&](const Expr& key, int count) {
      const Expr row = b_.Let("row", key - block.begin);
      std::vector<Expr> weights;
      for (int i = 0; i < count; ++i) {
        weights.push_back(WeightFor(b_, load(scores_ + (row + i) * s_.queries) - shift, n_.kv));
        b_.Set(total, total.Get() + weights.back());
      }
      for (int lane = 0; lane < lanes; lane += lanes_) {
        b_.Store(scores_ + row / m_.depth * s_.queries + (first + lane),
                 AsWords(count, [&](int i) { return Slice(weights[i], lane, lanes_); }), lanes_);
      }
    });
    b_.Store(totals_ + first, Fma(load(totals_), correction, total.Get()), lanes);
  }

  // One query of several heads. Each has a whole row of scores, and so needs no correction.
  void AttendAlone(const Expr& first_head, const Expr& query) {
    const auto for_heads = [&](const std::function<void(const Expr&, const Address&)>& body) {
      b_.For("sharer", 0, together_, 1,
             [&](const Expr& i) { body(i, scores_ + i * LoneStride()); });
    };
    const QueryRows queries = QueriesFrom(first_head, query, together_, kHeadAxis);
    const auto score = [&](const Expr& key, const Size& live) {
      MultiplyAlone(queries, key, live);
      for_heads([&](const Expr& i, const Address& row) {
        std::vector<Expr> parts;
        for (int part = 0; part < lanes_ / keys_together_; ++part)
          parts.push_back(Load(PartialScores(i, part)));
        const Expr raw = SumGroups(b_, parts, lanes_ / keys_together_)[0];
        ScoreWriter writer(b_, p_, x_, {batch_, first_head + i, query, key});
        if (live != lanes_) Fill(row + key, -HUGE_VAL);
        b_.Store(row + key, writer.At(raw, 0, 0, kKeyAxis, live), b_.Index(live));
      });
    };
    const Size rest = n_.kv % lanes_;
    b_.For("k", 0, b_.Index(n_.kv - rest), lanes_, [&](const Expr& key) { score(key, lanes_); });
    if (rest.high() > 0) b_.If(0 < b_.Index(rest), [&] { score(b_.Index(n_.kv - rest), rest); });
    for_heads(
        [&](const Expr& i, const Address& row) { b_.Store(totals_ + i, WeighAlone(row), 1); });

    const int64_t vectors =
        std::clamp<int64_t>((m_.registers - 2 - together_) / together_, 1, kMaxLoneVectors);
    const auto values = [&](const Expr& key, const Expr& column, int live) {
      return LoadAndFetchAhead(x_.value, key, column, live);
    };
    AddToBlend(b_,
               {MicroKernelFor(DType(), p_.target.isa),
                {together_},
                Axis::WithRemainder(w_.dv, vectors * lanes_),
                scores_,
                LoneStride(),
                1,
                values,
                blend_,
                blend_stride_},
               {0, kv_});
    Finish(together_, [&](const Expr& row) { return x_.out.At(first_head + row, query); });
  }

  // A vector's worth of keys, a few at a time, each with all the heads. Past the end they repeat
  // the last.
  void MultiplyAlone(const QueryRows& queries, const Expr& first_key, const Size& live) {
    b_.For("part", 0, lanes_ / keys_together_, 1, [&](const Expr& part) {
      const Accumulators sums =
          DeclareAccumulators(b_, together_, keys_together_, ir::F32(lanes_), 0);
      const Expr first = b_.Let("first", first_key + part * keys_together_);
      ForDepth(b_, {0, w_.d}, w_.d, lanes_, [&](const Expr& i, int count) {
        std::vector<Lazy> keys;
        for (int k = 0; k < keys_together_; ++k)
          keys.emplace_back(
              "key", LoadAndFetchAhead(x_.key, live == lanes_ ? first + k : Min(first + k, kv_ - 1),
                                       i, count));
        const auto query_of = [&](size_t head) {
          return LoadStored(queries(static_cast<int64_t>(head)) + i, count);
        };
        AddOuterProduct(b_, ir::Fma, sums, together_ >= keys_together_, query_of, keys);
      });
      for (int64_t head = 0; head < together_; ++head)
        b_.Store(PartialScores(head, part), SumGroups(b_, GetEach(sums[head]), keys_together_)[0],
                 lanes_);
    });
  }

  Address PartialScores(const Expr& head, const Expr& part) const {
    return partial_scores_ + (head * lanes_ + part) * lanes_;
  }

  Expr LoadAndFetchAhead(const HeadTensor& tensor, const Expr& position, const Expr& column,
                         int live) {
    const int64_t ahead = CeilDiv(kBytesAhead, w_.d * SizeOf(tensor.start.buffer.element));
    b_.Prefetch(tensor.At(kv_head_, position + ahead) + column, 1);
    return LoadStored(tensor.At(kv_head_, position) + column, live);
  }

  // Returns the sum of the weights.
  Expr WeighAlone(const Address& row) {
    const ir::Register top = b_.Declare("top", ir::Splat(-HUGE_VALF, lanes_));
    b_.For("k", 0, kv_, lanes_, [&](const Expr& k) { b_.Set(top, Max(Load(row + k), top.Get())); });
    const Expr shift =
        b_.Let("shift", Broadcast(ShiftFor(FoldLanes(b_, top.Get(), ir::Max)), lanes_));
    const ir::Register total = b_.Declare("total", Like(shift, 0));
    b_.For("k", 0, kv_, lanes_, [&](const Expr& k) {
      const Expr weight = WeightFor(b_, Load(row + k) - shift, n_.kv);
      b_.Store(row + k, weight, lanes_);
      b_.Set(total, total.Get() + weight);
    });
    return FoldLanes(b_, total.Get(), Plus);
  }

  void Finish(const Size& rows, const std::function<Address(const Expr& row)>& out_of) {
    b_.For("row", 0, b_.Index(rows), 1, [&](const Expr& row) {
      const Expr total = b_.Let("total", LoadVector(totals_ + row, 1, 1));
      const Expr factor = b_.Let("factor", Broadcast(FactorFor(b_, p_, total), lanes_));
      const Address blend = blend_ + row * blend_stride_;
      const Address out = b_.Let("out", out_of(row));
      const auto for_vectors = [&](const auto& body) {
        ForDepth(b_, {0, w_.dv}, w_.dv, lanes_, body);
      };
      if (w_.softmax == SoftmaxKind::kNoNan) {
        b_.If(!Equal(total, total), [&] {
          for_vectors([&](const Expr& i, int live) {
            b_.Store(blend + i, ValuesTimesZero(i, live), lanes_);
          });
        });
      }
      for_vectors([&](const Expr& i, int live) {
        b_.Store(out + i, Cast(Load(blend + i) * factor, out.buffer.element), live);
      });
    });
  }

  Expr ValuesTimesZero(const Expr& column, int live) {
    return BlendOfNothing(b_, p_, x_.value.At(kv_head_, 0) + column, x_.value.position_stride,
                          lanes_, live);
  }

  // A vector for each of a word's keys, of which so many exist.
  Expr AsWords(int keys, const std::function<Expr(int key)>& floats_of) const {
    const Expr first = floats_of(0);
    if (m_.depth == 1) return first;
    const Expr second = keys > 1 ? floats_of(1) : Like(first, 0);
    const Expr both = Cast(ir::Shuffle({first, second}, 2 * lanes_, std::identity()), m_.data);
    return Bitcast(
        ir::Shuffle({both}, 2 * lanes_, [&](int lane) { return lane % 2 * lanes_ + lane / 2; }),
        Scalar::kF32);
  }

  // As the micro-kernel takes them.
  Expr LoadOperand(const Address& from, int live) const {
    return m_.depth == 1 ? LoadStored(from, live)
                         : Cast(LoadVector(from, m_.values(), live), m_.data);
  }
  Expr LoadStored(const Address& from, int live) const {
    return AsComputed(LoadVector(from, lanes_, live), w_.dtype);
  }
  Expr Load(const Address& from) { return b_.Let("x", LoadVector(from, lanes_, lanes_)); }
  void Fill(const Address& to, double value) {
    b_.Store(to, SplatReal(value, ir::F32(lanes_)), lanes_);
  }

  int64_t LoneStride() const { return RoundUp(n_.kv.high(), lanes_) + lanes_; }

  // With room for a vector past its end.
  Address Scratch(const char* name, int64_t count, Scalar element = Scalar::kF32) {
    const int64_t line = kLineBytes / SizeOf(element);
    return BindForSlot(b_, plan_.temporaries, slots_, name, element, RoundUp(count, line) + line);
  }

  const AttentionProblem& p_;
  const AttentionParams& w_ = p_.params;
  const AttentionSizes& n_ = p_.sizes;
  const AttentionSchedule s_;
  const MicroKernel m_ = MicroKernelFor(p_);
  const int lanes_ = m_.lanes;
  // Heads that share their keys and values take them together.
  const int64_t together_ = LargestDivisor(w_.sharers(), m_.registers / 4);
  const int keys_together_ = static_cast<int>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>((m_.registers - 6) / together_, 1, lanes_)));
  const int64_t blend_stride_ = RoundUp(w_.dv, lanes_);
  const int64_t items_ = s_.head_parts * s_.query_parts;
  const int64_t slots_ = std::min<int64_t>(items_, p_.target.threads);
  Plan plan_;
  Builder b_{"attention"};
  AttentionOperands x_{b_, p_};
  const Expr kv_ = b_.Index(n_.kv);
  Expr batch_ = 0;
  Expr kv_head_ = 0;

  const int64_t rows_ = std::max(s_.queries, together_);
  const Address queries_ = Scratch("queries", RoundUp(w_.d, m_.depth) * s_.queries, m_.data);
  const Address scores_ =
      Scratch("scores", std::max(s_.block* s_.keys* s_.queries, together_* LoneStride()));
  const Address partial_scores_ = Scratch("partial_scores", together_* lanes_* lanes_);
  const Address blend_ = Scratch("blend", rows_* blend_stride_);
  // For each query: the largest score so far and before this block, the sum of the weights, and
  // what this block scales the earlier ones by.
  const Address tops_ = Scratch("rows", 4 * rows_);
  const Address old_tops_ = tops_ + rows_;
  const Address totals_ = tops_ + 2 * rows_;
  const Address corrections_ = tops_ + 3 * rows_;
  std::optional<Address> packed_keys_;
  std::optional<Address> packed_values_;
  std::optional<PrologueWriter> prologue_;
  std::optional<Address> made_queries_;
};

}  // namespace

MicroKernel MicroKernelFor(const AttentionProblem& p) {
  const MicroKernel own = MicroKernelFor(p.params.dtype, p.target.isa);
  if (own.data != Scalar::kBf16) return MicroKernelFor(DType(), p.target.isa);
  return {own, own.lanes, own.registers, Scalar::kBf16, Scalar::kBf16};
}

Size LoneQueries(const Size& q, int lanes) { return q % lanes * IsBelow(q % lanes, lanes / 4 + 1); }

AttentionSchedule Clamped(const AttentionProblem& p, AttentionSchedule s) {
  const MicroKernel m = MicroKernelFor(p);
  const AttentionSizes& n = p.sizes;
  s.queries = RoundUp(std::min(s.queries, std::max<int64_t>(n.q.high(), 1)), m.lanes);
  s.keys = std::clamp<int64_t>(n.kv.high(), 1, s.keys);
  s.block = RoundUp(std::clamp<int64_t>(CeilDiv(n.kv.high(), s.keys), 1, s.block), m.depth);
  s.rows = std::min(s.rows, s.queries);
  s.columns = RoundUp(std::min(s.columns, p.params.dv), m.lanes);
  s.pack = s.pack || !CanReadInPlace(p);
  s.head_parts = std::clamp<int64_t>(n.batch.high() * p.params.kv_heads, 1, s.head_parts);
  return s;
}

Plan GenerateCpuAttention(const AttentionProblem& problem, const AttentionSchedule& schedule) {
  return CpuAttention(problem, schedule).Generate();
}

}  // namespace tiletune
