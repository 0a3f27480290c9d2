#include "kernels/gen/data_block.h"

#include "common/arithmetic.h"
#include "kernels/gen/plan.h"

namespace tiletune {
namespace {

using ir::Expr;

// A byte changes its signedness by moving 128, as its zero point does too.
Expr Convert(const Multiplier& m, const Expr& x) {
  if (!m.converts_data() || SizeOf(m.data) > 1) return Cast(x, m.data);
  return Bitcast(x + ir::Splat(-128, x.type()), m.data);
}

}  // namespace

// An odd number of lines spreads the rows over all the sets of the cache.
int64_t DataBlockStride(const Multiplier& m, int64_t depth) {
  return (CeilDiv(depth * SizeOf(m.data), kLineBytes) | 1) * kLineBytes / SizeOf(m.data);
}

Expr ConvertZeroPoint(const Multiplier& m, const Expr& zero_point) {
  return Cast(Convert(m, zero_point), ir::Scalar::kI32);
}

void ConvertData(ir::Builder& b, const Multiplier& m, const ir::Address& data, int64_t k_extent,
                 const std::optional<Expr>& zero_point, const Range& rows, const Range& depth,
                 const DataBlock& block) {
  const bool centres = zero_point && !m.needs_column_sums();
  b.For("row", rows.begin, rows.end, 1, [&](const Expr& row) {
    ForDepth(b, depth, k_extent, m.values(), [&](const Expr& k, int values) {
      const Expr x = Convert(m, LoadVector(data + row * k_extent + k, m.values(), values));
      b.Store(block.origin + row * block.stride + k,
              centres ? x - Broadcast(Cast(*zero_point, m.data), m.values()) : x, m.values());
    });
  });
}

}  // namespace tiletune
