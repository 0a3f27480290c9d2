#include "kernels/ops/attention/cpu_blend.h"

#include "common/arithmetic.h"
#include "kernels/gen/outer_product.h"

namespace tiletune {
namespace {

void AddWord(Builder& b, const Blend& x, const Tile& i, const Tile& j, const Expr& word,
             const Accumulators& sums) {
  const MicroKernel& m = x.micro_kernel;
  std::vector<Lazy> values;
  for (int column = 0; column < j.size; column += m.lanes) {
    values.emplace_back(
        "values",
        Bitcast(x.values(word, j.start + column, std::min(m.lanes, j.size - column)), m.weight));
  }
  // An instruction that takes a lane gets the weights of several rows from one load.
  const int span = m.by_lane() && x.row_stride == 1 ? m.lanes : 1;
  const Address first = x.weights + i.start * x.row_stride + word * x.key_stride;
  std::vector<Lazy> weights;
  for (int row = 0; row < i.size; row += span)
    weights.emplace_back("weights", LoadVector(first + row * x.row_stride, span, span));
  const auto weight_of = [&](size_t row) {
    const Expr one = Slice(weights[row / span].Get(b), static_cast<int>(row) % span, 1);
    return Bitcast(Broadcast(one, m.lanes), m.data);
  };
  AddOuterProduct(b, m.multiply_add, sums, !m.by_lane() && i.size >= std::ssize(values), weight_of,
                  values);
}

}  // namespace

void AddToBlend(Builder& b, const Blend& x, const Range& words) {
  const int lanes = x.micro_kernel.lanes;
  ForTiles(b, "j", x.columns, {0, x.columns.tiles()}, [&](const Tile& j) {
    ForTiles(b, "i", x.rows, {0, x.rows.tiles()}, [&](const Tile& i) {
      const int64_t vectors = CeilDiv(j.size, lanes);
      const Accumulators sums = DeclareAccumulators(b, i.size, vectors, ir::F32(lanes), 0);
      b.For("word", words.begin, words.end, 1,
            [&](const Expr& word) { AddWord(b, x, i, j, word, sums); });
      const Address corner = b.Let("corner", x.sums + i.start * x.sum_stride + j.start);
      for (int row = 0; row < i.size; ++row) {
        std::optional<Expr> correction;
        if (x.corrections)
          correction = b.Let("correction",
                             Broadcast(LoadVector(*x.corrections + i.start + row, 1, 1), lanes));
        for (int64_t v = 0; v < vectors; ++v) {
          const Address place = corner + (row * x.sum_stride + v * lanes);
          const Expr sum = sums[row][v].Get();
          b.Store(place, correction ? Fma(LoadVector(place, lanes, lanes), *correction, sum) : sum,
                  lanes);
        }
      }
    });
  });
}

}  // namespace tiletune
