#include "kernels/ops/matmul/gpu_tile.h"

#include <fmt/core.h>

#include <numeric>

#include "common/arithmetic.h"
#include "kernels/ops/matmul/gpu_staging.h"

namespace tiletune {
namespace {

// The parts that one thread adds between two barriers.
constexpr int64_t kReductionRadix = 8;

std::vector<Expr> Deal(const Expr& thread, const Spread& spread, int run) {
  std::vector<Expr> indices;
  for (int64_t i = 0; i < spread.each; ++i) {
    indices.push_back(thread * run + (i / run * run * spread.threads + i % run));
  }
  return indices;
}

// An operand as the multiplies see it: in global memory, or through a copy in shared memory.
class Supply {
 public:
  Supply(Builder& b, const std::string& name, const GpuTiling& t, bool is_staged,
         const GpuPanel& panel, const Spread& spread, const std::vector<Expr>& outers)
      : staging_(is_staged
                     ? std::make_optional<Staging>(
                           b, name, panel,
                           StagedBlock{panel.layout, spread.size(), t.step(), t.pad}, t.threads())
                     : std::nullopt),
        reader_(b, name, staging_ ? staging_->panel() : panel, outers) {}

  const std::optional<Staging>& staging() const { return staging_; }

  Fragment Read(Builder& b, const Expr& step, const Expr& offset, int depth, bool is_tail) const {
    return staging_ ? reader_.Read(b, offset, depth, false)
                    : reader_.Read(b, step + offset, depth, is_tail);
  }

 private:
  std::optional<Staging> staging_;
  FragmentReader reader_;
};

void AddProducts(Builder& b, const MicroKernel& m, const Accumulators& sums, const Fragment& data,
                 const Fragment& weight) {
  const int lanes = sums[0][0].type.lanes;
  for (size_t k = 0; k < data[0].size(); ++k) {
    std::vector<Lazy> weights;
    for (size_t column = 0; column < weight.size(); column += lanes) {
      const Expr vector = ir::Gather(lanes, [&](int lane) { return weight[column + lane][k]; });
      weights.emplace_back(fmt::format("w{}", weights.size()), Bitcast(vector, m.weight));
    }
    const auto repeat = [&](size_t row) { return Bitcast(Broadcast(data[row][k], lanes), m.data); };
    AddOuterProduct(b, m.multiply_add, sums, true, repeat, weights);
  }
}

// The last row holds what the zero point has added to each of the others.
void TakeOffLastRow(Builder& b, Accumulators& sums) {
  const std::vector<ir::Register> excess = std::move(sums.back());
  sums.pop_back();
  for (const auto& row : sums) {
    for (size_t v = 0; v < row.size(); ++v) b.Set(row[v], row[v].Get() - excess[v].Get());
  }
}

}  // namespace

// A tree through shared memory, which assumes nothing about subgroups. The writers of one round
// were the readers of the last, and of other places, so one barrier a round is enough.
void SumParts(Builder& b, const GpuTiling& t, const ThreadShare& share, const Accumulators& sums) {
  const int lanes = sums[0][0].type.lanes;
  const Address mine =
      b.Share("parts", sums[0][0].type.scalar, t.threads() * t.sums()) + b.slot() * lanes;
  const auto for_each_sum = [&](const auto& visit) {
    Address place = mine;
    for (const auto& row : sums) {
      for (const ir::Register& sum : row) {
        visit(sum, place);
        place = place + t.threads() * lanes;
      }
    }
  };
  for (int64_t left = t.split; left > 1; left = CeilDiv(left, kReductionRadix)) {
    const int64_t kept = CeilDiv(left, kReductionRadix);
    b.If(kept - 1 < share.part, [&] {
      b.If(Below(share.part, t.split, left), [&] {
        for_each_sum([&](const auto& sum, const auto& place) { b.Store(place, sum.Get(), lanes); });
      });
    });
    b.Barrier();
    b.If(share.part < kept, [&] {
      for (int64_t gap = kept; gap < left; gap += kept) {
        b.If(Below(share.part, kept, left - gap), [&] {
          for_each_sum([&](const auto& sum, const auto& place) {
            const Address other = place + gap * share.part_stride * lanes;
            b.Set(sum, sum.Get() + LoadVector(other, lanes, lanes));
          });
        });
      }
    });
  }
}

ThreadShare ShareOfThread(Builder& b, const GpuTiling& t) {
  const bool parts_first = t.weight.runs_along_depth();
  const int64_t part_stride = parts_first ? 1 : t.columns.threads;
  const auto digit = [&](const char* name, int64_t stride, int64_t count) {
    return b.Let(name, b.slot() / stride % count);
  };
  return {.rows = Deal(digit("row", t.columns.threads * t.split, t.rows.threads), t.rows, 1),
          .columns = Deal(digit("column", parts_first ? t.split : 1, t.columns.threads), t.columns,
                          t.weight.outer_lanes),
          .part = digit("part", part_stride, t.split),
          .part_stride = part_stride};
}

Accumulators MultiplyPanels(Builder& b, const GpuTiling& t, const ThreadShare& share,
                            const GpuPanel& data, const GpuPanel& weight, const Range& depth,
                            const std::optional<Expr>& zero_point) {
  const Supply rows(b, "a", t, t.stage.data, data, t.rows, share.rows);
  const Supply columns(b, "b", t, t.stage.weight, weight, t.columns, share.columns);
  const auto lanes = static_cast<int>(std::gcd(t.vector, t.columns.each));
  Accumulators sums = DeclareAccumulators(b, t.rows.each + (zero_point ? 1 : 0),
                                          t.columns.each / lanes, {t.micro_kernel.sum, lanes}, 0);
  // One more row of data, in which every byte is the zero point.
  std::vector<Expr> zeros;
  if (zero_point) zeros.assign(t.granule(), InEachByte(b, *zero_point));

  const auto for_staged = [&](const auto& visit) {
    for (const Supply* supply : {&rows, &columns}) {
      if (supply->staging()) visit(*supply->staging());
    }
  };
  const auto fetch = [&](const Expr& k, bool may_pass_end) {
    for_staged([&](const Staging& staging) { staging.Fetch(b, k, may_pass_end); });
  };
  const bool has_tail = data.depth % t.step() != 0;
  const int64_t turn = t.split * t.unroll;
  const int64_t sweep = t.split * t.granule();

  if (t.prefetch) fetch(depth.begin, has_tail);
  const auto take_step = [&](const Expr& k, int64_t values, bool is_tail) {
    if (!t.prefetch) fetch(k, is_tail);
    for_staged([&](const Staging& staging) { staging.Commit(b); });
    if (t.stage.any()) b.Barrier();
    if (t.prefetch) b.If(k + t.step() < depth.end, [&] { fetch(k + t.step(), has_tail); });

    b.For("turn", 0, values, turn, [&](const Expr& start) {
      for (int64_t at = 0; at < std::min<int64_t>(turn, values); at += sweep) {
        const Expr offset = start + share.part * t.granule() + at;
        Fragment a = rows.Read(b, k, offset, t.granule(), is_tail);
        if (zero_point) a.push_back(zeros);
        AddProducts(b, t.micro_kernel, sums, a, columns.Read(b, k, offset, t.granule(), is_tail));
      }
    });
    if (t.stage.any()) b.Barrier();
  };
  if (data.depth.is_fixed()) {
    ForDepth(b, depth, data.depth, t.step(),
             [&](const Expr& k, int values) { take_step(k, values, values < t.step()); });
  } else {
    const Expr end = b.Let("whole_end", depth.end / t.step() * t.step());
    b.For("k", depth.begin, end, t.step(), [&](const Expr& k) { take_step(k, t.step(), false); });
    b.If(end < depth.end, [&] { take_step(end, t.step(), true); });
  }
  if (zero_point) TakeOffLastRow(b, sums);
  if (t.split > 1) SumParts(b, t, share, sums);
  return sums;
}

}  // namespace tiletune
