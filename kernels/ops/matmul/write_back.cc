#include "kernels/ops/matmul/write_back.h"

#include <fmt/core.h>

#include <algorithm>

namespace tiletune {
namespace {

constexpr int kSumBytes = sizeof(int32_t);

Expr LoadColumnSums(const Address& column_sums, const Expr& column, int lanes, const Expr& live) {
  return Bitcast(LoadVector(column_sums + column * kSumBytes, lanes * kSumBytes, live * kSumBytes),
                 ir::Scalar::kI32);
}

// One vector of a tile's outputs.
struct Result {
  ir::Register value;
  Expr row;
  Expr column;
  Expr offset;
  Expr live;
};

// Row by row.
std::vector<Result> DeclareResults(Builder& b, const MatmulProblem& p, const Tile& i, const Tile& j,
                                   const TileSums& sums) {
  const int lanes = sums[0][0].type().lanes;
  const Expr n = b.Index(p.sizes.n);
  const Expr corner = b.Let("corner", i.start * n + j.start);
  std::vector<Result> results;
  for (int row = 0; row < i.size; ++row) {
    for (int column = 0; column < j.size; column += lanes) {
      results.push_back({b.Declare(fmt::format("out{}_{}", row, column / lanes),
                                   Cast(sums[row][column / lanes], WholeSumType(p.params))),
                         i.start + row, j.start + column, corner + (n * row + column),
                         Min(j.live - column, lanes)});
    }
  }
  return results;
}

void TakeOff(Builder& b, const ZeroPointExcess& excess, std::span<const Result> results,
             size_t across) {
  for (size_t v = 0; v < across; ++v) {
    const int lanes = results[v].value.type.lanes;
    const Expr amount =
        b.Let(fmt::format("excess{}", v),
              Broadcast(excess.zero_point, lanes) *
                  LoadColumnSums(excess.column_sums, results[v].column, lanes, results[v].live));
    for (size_t at = v; at < results.size(); at += across)
      b.Set(results[at].value, results[at].value.Get() - amount);
  }
}

}  // namespace

void WriteBack(Builder& b, const MatmulProblem& p, const Destination& to,
               const std::optional<ZeroPointExcess>& excess, const Tile& i, const Tile& j,
               const Range& depth, const TileSums& sums) {
  const std::vector<Result> results = DeclareResults(b, p, i, j, sums);
  const int lanes = results[0].value.type.lanes;
  const Address partial = to.partial_sums + to.start;
  b.If(0 < depth.begin, [&] {
    for (const Result& r : results)
      b.Set(r.value, r.value.Get() + LoadVector(partial + r.offset, lanes, r.live));
  });
  const auto put_aside = [&] {
    for (const Result& r : results) b.Store(partial + r.offset, r.value.Get(), r.live);
  };
  if (to.epilogue.is_empty() && !excess) return put_aside();
  b.If(depth.end < b.Index(p.sizes.k), put_aside);
  b.If(b.Index(p.sizes.k - 1) < depth.end, [&] {
    if (excess) TakeOff(b, *excess, results, results.size() / i.size);
    for (const Result& r : results) {
      const auto read = [&](const Address& start, Indexing indexing) {
        if (indexing == Indexing::kByRow)
          return Broadcast(LoadWide(start + to.start / b.Index(p.sizes.n) + r.row, 1, 1), lanes);
        const bool is_by_column = indexing == Indexing::kByColumn;
        return LoadWide(is_by_column ? start + r.column : start + to.start + r.offset, lanes,
                        r.live);
      };
      const Expr value = to.epilogue.Apply(b, r.value.Get(), read);
      b.Store(to.out + to.start + r.offset, Cast(value, to.out.buffer.element), r.live);
    }
  });
}

void AddColumnSums(Builder& b, const Address& column_sums, const Tile& j, const Range& depth,
                   const std::vector<Expr>& sums) {
  const int lanes = sums[0].type().lanes;
  for (int column = 0; column < j.size; column += lanes) {
    const int live = std::min(lanes, j.size - column);
    const ir::Register sum = b.Declare("column_sum", sums[column / lanes]);
    b.If(0 < depth.begin, [&] {
      b.Set(sum, sum.Get() + LoadColumnSums(column_sums, j.start + column, lanes, live));
    });
    b.Store(column_sums + (j.start + column) * kSumBytes,
            Bitcast(sum.Get(), column_sums.buffer.element), int64_t{live} * kSumBytes);
  }
}

}  // namespace tiletune
