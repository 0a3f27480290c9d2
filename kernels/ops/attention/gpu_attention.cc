#include "kernels/ops/attention/gpu_attention.h"

#include <cmath>

#include "kernels/gen/elementary.h"
#include "kernels/gen/outer_product.h"
#include "kernels/gen/shuffles.h"
#include "kernels/ops/attention/softmax.h"

namespace tiletune {
namespace {

using ir::Register;

// A shader's vectors are whole and aligned.
int WidthFor(int64_t size, const HeadStrides& a, const HeadStrides& b) {
  const Sizes all = {size,    a.start, a.batch, a.head,    a.position,
                     b.start, b.batch, b.head,  b.position};
  return std::ranges::all_of(all, [](const Size& x) { return ContentOf(x) % 4 == 0; }) ? 4 : 1;
}

class GpuAttention {
 public:
  GpuAttention(const AttentionProblem& problem, const GpuAttentionSchedule& schedule)
      : p_(problem), s_(schedule) {}

  // Rows and columns past the end repeat the last, so that every thread reaches the barriers.
  Plan Generate() {
    x_.ChooseBatch(b_, n_, batch_);
    for (int64_t row = 0; row < s_.rows; ++row) {
      queries_.push_back(b_.Let("query", Min(first_ + row, b_.Index(n_.q) - 1)));
      tops_.push_back(b_.Declare("top", ir::Splat(-HUGE_VALF, 1)));
      totals_.push_back(b_.Declare("total", ir::Splat(0.F, 1)));
    }
    for (int64_t v = 0; v < std::ssize(blend_[0]); ++v)
      columns_.push_back(b_.Let("column", Min(member_ + v * s_.members, w_.dv / value_width_ - 1)) *
                         value_width_);
    b_.For("block", 0, kv_, s_.block(), [&](const Expr& block) {
      Weigh(Score(block));
      b_.Barrier();
      AddValues(block);
    });
    Finish();
    return {.stages = {{b_.Finish(), Workgroups(p_, s_)}}};
  }

 private:
  // By row, then by key.
  using Scores = std::vector<std::vector<Expr>>;

  Scores Score(const Expr& block) {
    std::vector<Expr> keys;
    for (int64_t i = 0; i < s_.keys; ++i)
      keys.push_back(b_.Let("key", Min(block + member_ + i * s_.members, kv_ - 1)));
    const Accumulators sums = DeclareAccumulators(b_, s_.rows, s_.keys, ir::F32(key_width_), 0);
    b_.For("i", 0, w_.d, key_width_, [&](const Expr& i) {
      std::vector<Lazy> own;
      std::vector<Lazy> theirs;
      for (const Expr& query : queries_)
        own.emplace_back("query", Load(x_.query.At(head_, query) + i, key_width_));
      for (const Expr& key : keys)
        theirs.emplace_back("key", Load(x_.key.At(kv_head_, key) + i, key_width_));
      AddOuterProduct(
          b_, ir::Fma, sums, true, [&](size_t row) { return own[row].Get(b_); }, theirs);
    });
    Scores scores(s_.rows);
    for (int64_t row = 0; row < s_.rows; ++row) {
      for (int64_t i = 0; i < s_.keys; ++i) {
        const Expr raw =
            FoldLanes(b_, sums[row][i].Get(), [](const Expr& a, const Expr& b) { return a + b; });
        const Expr score = ScoreWriter(b_, p_, x_, {batch_, head_, queries_[row], keys[i]})
                               .At(raw, 0, 0, kKeyAxis, 1);
        scores[row].push_back(b_.Let("score", Select(block + member_ + i * s_.members < kv_, score,
                                                     Like(score, -HUGE_VAL))));
      }
    }
    return scores;
  }

  void Weigh(const Scores& scores) {
    std::vector<Expr> tops;
    for (int64_t row = 0; row < s_.rows; ++row) {
      tops.push_back(tops_[row].Get());
      for (const Expr& score : scores[row]) tops[row] = b_.Let("top", Max(tops[row], score));
    }
    tops = CombineInTeam(tops, ir::Max);
    for (int64_t row = 0; row < s_.rows; ++row) {
      const Expr shift = b_.Let("shift", ShiftFor(tops[row]));
      const Expr correction = b_.Let("correction", ExpOfSmall(b_, tops_[row].Get() - shift));
      b_.Set(tops_[row], tops[row]);
      b_.Set(totals_[row], totals_[row].Get() * correction);
      for (const Register& sum : blend_[row])
        b_.Set(sum, sum.Get() * Broadcast(correction, value_width_));
      for (int64_t i = 0; i < s_.keys; ++i) {
        const Expr weight = WeightFor(b_, scores[row][i] - shift, n_.kv);
        b_.Store(WeightsOf(row) + member_ + i * s_.members, weight, 1);
        b_.Set(totals_[row], totals_[row].Get() + weight);
      }
    }
  }

  void AddValues(const Expr& block) {
    b_.For("k", 0, Min(kv_ - block, s_.block()), 1, [&](const Expr& k) {
      std::vector<Lazy> values;
      for (const Expr& column : columns_)
        values.emplace_back("values",
                            Load(x_.value.At(kv_head_, block + k) + column, value_width_));
      const auto weight_of = [&](size_t row) {
        return Broadcast(LoadVector(WeightsOf(static_cast<int64_t>(row)) + k, 1, 1), value_width_);
      };
      AddOuterProduct(b_, ir::Fma, blend_, true, weight_of, values);
    });
  }

  void Finish() {
    const std::vector<Expr> totals =
        CombineInTeam(GetEach(totals_), [](const Expr& a, const Expr& b) { return a + b; });
    for (int64_t row = 0; row < s_.rows; ++row) {
      const Expr factor = FactorFor(b_, p_, totals[row]);
      for (int64_t v = 0; const Register& sum : blend_[row]) {
        const Expr column = columns_[v];
        const Expr exists =
            (first_ + row < b_.Index(n_.q)) & (member_ + v++ * s_.members < w_.dv / value_width_);
        b_.If(exists, [&] {
          if (w_.softmax == SoftmaxKind::kNoNan) {
            b_.If(!Equal(totals[row], totals[row]), [&] {
              b_.Set(sum, BlendOfNothing(b_, p_, x_.value.At(kv_head_, 0) + column,
                                         x_.value.position_stride, value_width_, value_width_));
            });
          }
          const Address out = b_.Let("out", x_.out.At(head_, queries_[row]) + column);
          b_.Store(out,
                   Cast(b_.Let("result", sum.Get() * Broadcast(factor, value_width_)),
                        out.buffer.element),
                   value_width_);
        });
      }
    }
  }

  // One value for each row. Every member gets the results.
  std::vector<Expr> CombineInTeam(std::vector<Expr> own,
                                  Expr (*combine)(const Expr&, const Expr&)) {
    const auto shares_of = [&](int64_t row) {
      return shares_ + (team_ * s_.rows + row) * s_.members;
    };
    for (int64_t row = 0; row < s_.rows; ++row) b_.Store(shares_of(row) + member_, own[row], 1);
    b_.Barrier();
    for (int64_t row = 0; row < s_.rows; ++row) {
      for (int64_t i = 0; i < s_.members; ++i) {
        const Expr share = b_.Let("share", LoadVector(shares_of(row) + i, 1, 1));
        own[row] = i == 0 ? share : b_.Let("all", combine(own[row], share));
      }
    }
    return own;
  }

  Address WeightsOf(int64_t row) const { return weights_ + (team_ * s_.rows + row) * s_.block(); }
  Expr Load(const Address& from, int lanes) const {
    return AsComputed(LoadVector(from, lanes, lanes), w_.dtype);
  }

  const AttentionProblem& p_;
  const AttentionParams& w_ = p_.params;
  const AttentionSizes& n_ = p_.sizes;
  const GpuAttentionSchedule s_;
  const int key_width_ = WidthFor(w_.d, n_.query, n_.key);
  const int value_width_ = WidthFor(w_.dv, n_.value, n_.out);
  Builder b_{"attention", s_.threads()};
  AttentionOperands x_{b_, p_};
  const Address weights_ = b_.Share("weights", ir::Scalar::kF32, s_.teams* s_.rows* s_.block());
  const Address shares_ = b_.Share("shares", ir::Scalar::kF32, s_.rows* s_.threads());
  const Expr kv_ = b_.Index(n_.kv);
  const Expr tiles_ = b_.Index(CeilDiv(n_.q, s_.teams* s_.rows));
  const Expr team_ = b_.Let("team", b_.slot() / s_.members);
  const Expr member_ = b_.Let("member", b_.slot() % s_.members);
  const Expr batch_ = b_.Let("batch", b_.item() / tiles_ / w_.heads);
  const Expr head_ = b_.Let("head", b_.item() / tiles_ % w_.heads);
  const Expr kv_head_ = b_.Let("kv_head", head_ / w_.sharers());
  const Expr first_ = b_.Let("first", (b_.item() % tiles_ * s_.teams + team_) * s_.rows);
  const Accumulators blend_ = DeclareAccumulators(
      b_, s_.rows, CeilDiv(w_.dv / value_width_, s_.members), ir::F32(value_width_), 0);
  std::vector<Expr> queries_;
  std::vector<Expr> columns_;
  std::vector<Register> tops_;
  // Of this member's keys alone.
  std::vector<Register> totals_;
};

}  // namespace

Plan GenerateGpuAttention(const AttentionProblem& problem, const GpuAttentionSchedule& schedule) {
  return GpuAttention(problem, schedule).Generate();
}

}  // namespace tiletune
