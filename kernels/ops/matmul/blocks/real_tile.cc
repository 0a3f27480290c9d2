#include "kernels/ops/matmul/blocks/real_tile.h"

#include "kernels/gen/outer_product.h"

namespace tiletune {
namespace {

// Calls `use` with the weights at each depth of a block, counted from its start, a word at a time.
void ForEachDepth(Builder& b, const BlockTiling& t, const Strip& strip, const BlockWeights& record,
                  int values, const std::function<void(const Expr& k, std::vector<Lazy>&)>& use) {
  const int lanes = t.micro_kernel.lanes;
  const int64_t vectors = CeilDiv(strip.columns, lanes);
  std::vector<Expr> scales;
  std::vector<Expr> zeros;
  for (int64_t v = 0; v < vectors; ++v) {
    if (t.scales_weights) scales.push_back(b.Let("scale", record.Scales(v * lanes, lanes)));
    if (record.zero_points) zeros.push_back(b.Let("zero", record.ZeroPoints(v * lanes, lanes)));
  }
  ForDepth(b, {0, values}, values, record.codes_in_word(), [&](const Expr& k, int count) {
    std::vector<Expr> words;
    for (int64_t v = 0; v < vectors; ++v)
      words.push_back(b.Let("words", record.Deeper(k).Words(0, v * lanes, lanes)));
    for (int i = 0; i < count; ++i) {
      std::vector<Lazy> weights;
      for (int64_t v = 0; v < vectors; ++v) {
        const Expr code = record.Code(words[v], i);
        const Expr real = Cast(zeros.empty() ? code : code - zeros[v], ir::Scalar::kF32);
        weights.emplace_back(fmt::format("w{}", v), scales.empty() ? real : real * scales[v]);
      }
      use(k + i, weights);
    }
  });
}

Panel ExpandedPanel(const BlockTiling& t, const Strip& strip) {
  return Panel::Packed({strip.columns, 1, t.micro_kernel.lanes}, strip.expanded.value());
}

}  // namespace

void ExpandToReals(Builder& b, const BlockTiling& t, const Strip& strip) {
  const Panel panel = ExpandedPanel(t, strip);
  const int block = t.layout.format.block;
  b.For("block", strip.blocks.begin, strip.blocks.end, 1, [&](const Expr& index) {
    ForEachDepth(b, t, strip, strip.weights.Record(b, index), block,
                 [&](const Expr& k, std::vector<Lazy>& weights) {
                   Address to = panel.origin + (index * block + k) * panel.depth_stride;
                   for (Lazy& weight : weights) {
                     b.Store(to, weight.Get(b), panel.shape.lanes);
                     to = to + panel.vector_stride;
                   }
                 });
  });
}

TileSums MultiplyReals(Builder& b, const MatmulParams& w, const BlockTiling& t,
                       const Address& first, int rows, const Strip& strip,
                       std::span<const Prefetcher> prefetchers) {
  const MicroKernel& m = t.micro_kernel;
  const int block = t.layout.format.block;
  if (t.expands) {
    const auto locate = [&](const Expr& /*run*/) {
      std::vector<Address> starts;
      for (int row = 0; row < rows; ++row) starts.push_back(first + row * w.k);
      return starts;
    };
    return MultiplyTile(b, m, {rows, w.k, locate}, ExpandedPanel(t, strip),
                        {strip.blocks.begin * block, Min(strip.blocks.end * block, w.k)}, 4, {});
  }

  const int64_t vectors = CeilDiv(strip.columns, m.lanes);
  const Accumulators totals = DeclareAccumulators(b, rows, vectors, ir::F32(m.lanes), 0);
  ForEachBlock(b, w, strip.blocks, [&](const Expr& index, int values) {
    for (const Prefetcher& prefetcher : prefetchers) prefetcher.Advance(b, index, 1);
    const BlockWeights record = strip.weights.Record(b, index);
    const Accumulators sums =
        t.scales_weights ? totals : DeclareAccumulators(b, rows, vectors, ir::F32(m.lanes), 1);
    ForEachDepth(b, t, strip, record, values, [&](const Expr& k, std::vector<Lazy>& weights) {
      std::vector<Lazy> data;
      for (int row = 0; row < rows; ++row)
        data.emplace_back(
            "a", Broadcast(LoadVector(first + index * block + k + row * w.k, 1, 1), m.lanes));
      AddOuterProduct(
          b, m.multiply_add, sums, rows >= vectors, [&](size_t row) { return data[row].Get(b); },
          weights);
    });
    for (int64_t v = 0; !t.scales_weights && v < vectors; ++v) {
      const Expr scale = b.Let("scale", record.Scales(v * m.lanes, m.lanes));
      for (int row = 0; row < rows; ++row)
        b.Set(totals[row][v], Fma(sums[row][v].Get(), scale, totals[row][v].Get()));
    }
  });
  TileSums sums;
  std::ranges::transform(totals, std::back_inserter(sums), GetEach);
  return sums;
}

}  // namespace tiletune
