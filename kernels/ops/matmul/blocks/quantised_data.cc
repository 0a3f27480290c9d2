#include "kernels/ops/matmul/blocks/quantised_data.h"

#include <bit>
#include <cmath>

#include "kernels/gen/shuffles.h"

namespace tiletune {
namespace {

using Combine = Expr (*)(const Expr&, const Expr&);

// Over all lanes of all vectors.
Expr Reduce(Builder& b, const std::vector<Expr>& vectors, Combine combine) {
  Expr total = vectors[0];
  for (size_t i = 1; i < vectors.size(); ++i) total = combine(total, vectors[i]);
  return FoldLanes(b, total, combine);
}

// In each stretch of K that one load of nibbles holds, the even values come first.
Expr InOrderOfSteps(const BlockLayout& layout, const std::vector<Expr>& vectors, size_t which) {
  if (layout.format.bits == 8) return vectors[which];
  const int lanes = vectors[0].type().lanes;
  const int stretch = 8 * layout.group;
  const auto source_of = [&](int place) {
    const int within = place % stretch;
    return place - within + within % (stretch / 2) * 2 + within / (stretch / 2);
  };
  if (stretch <= lanes) return ir::Shuffle({vectors[which]}, lanes, source_of);
  return ir::Shuffle({vectors[which / 2 * 2], vectors[which / 2 * 2 + 1]}, lanes, [&](int lane) {
    return source_of(static_cast<int>(which % 2) * lanes + lane);
  });
}

}  // namespace

QuantisedBlock QuantiseBlock(Builder& b, const BlockLayout& layout, int lanes,
                             const std::function<Expr(int first)>& load) {
  using enum ir::Scalar;
  // As integers, sizes are in the same order, and a NaN is the greatest.
  std::vector<Expr> values;
  std::vector<Expr> sizes;
  for (int first = 0; first < layout.format.block; first += lanes) {
    values.push_back(b.Let("x", load(first)));
    sizes.push_back(Bitcast(values.back(), kI32) & ir::Splat(INT32_MAX, {kI32, lanes}));
  }
  const Expr bits = Reduce(b, sizes, ir::Max);
  const auto is_below = [&](float limit) {
    return bits < ir::Splat(std::bit_cast<int>(limit), {kI32});
  };
  const Expr largest = b.Let("largest", Bitcast(bits, kF32));
  const Expr most = ir::Splat(kLargestCode, 1);
  const Expr reciprocal =
      b.Let("reciprocal", Select(is_below(kLeastQuantised), ir::Splat(0, 1), most / largest));

  std::vector<Expr> wholes;
  for (const Expr& x : values)
    wholes.push_back(b.Let("whole", Round(b.Let("steps", x * Broadcast(reciprocal, lanes)))));
  const int gain = layout.Gain(0);
  const Expr scale = largest / most * ir::Splat(1 / static_cast<float>(gain), 1);
  QuantisedBlock block{b.Let("scale", Select(is_below(INFINITY), scale, ir::Splat(NAN, 1))),
                       ir::Splat(0, {kI32})};
  if (NeedsCorrection(layout)) {
    const int factor = layout.format.has_zero_points ? gain : layout.format.middle();
    block.correction = Reduce(b, wholes, ir::operator+) * ir::Splat(-factor, {kI32});
  }
  for (size_t i = 0; i < wholes.size(); ++i)
    block.codes.push_back(Cast(b.Let("ordered", InOrderOfSteps(layout, wholes, i)), kI8));
  return block;
}

}  // namespace tiletune
