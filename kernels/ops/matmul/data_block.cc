#include "kernels/ops/matmul/data_block.h"

#include "kernels/gen/work_items.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

constexpr int64_t kVectorsInStep = 4;

// A byte changes its signedness by moving 128, as its zero point does too.
Expr Convert(const MicroKernel& m, const Expr& x) {
  if (m.rounds()) return Cast(Cast(x, m.stored_weight), m.data);
  if (!m.converts_data() || SizeOf(m.data) > 1) return Cast(x, m.data);
  return Bitcast(x + ir::Splat(-128, x.type()), m.data);
}

}  // namespace

bool NeedsDataBlock(const MatmulProblem& problem, const MicroKernel& m) {
  return problem.rows->is_gathered() || m.converts_data();
}

int64_t DataBlockStride(const RowReader& rows, const MicroKernel& m, int64_t depth) {
  const int64_t slack = rows.is_gathered() ? m.values() - 1 : 0;
  return RoundUpToOddLines(depth + slack, m.data);
}

Expr ConvertZeroPoint(const MicroKernel& m, const Expr& zero_point) {
  return Cast(Convert(m, zero_point), ir::Scalar::kI32);
}

void RowCopier::Copy(const Expr& from, const Address& to, const Range& part, int64_t extent) const {
  ForDepth(b_, part, extent, m_.values(), [&](const Expr& k, int values) {
    b_.Store(to + k, Prepare(LoadVector(data_ + from + k, m_.values(), values)), m_.values());
  });
}

void RowCopier::CopyRun(const Expr& from, const Address& to, int64_t count) const {
  ForDepth(b_, {0, count}, count, kVectorsInStep * m_.values(),
           [&](const Expr& at, int64_t values) {
             for (int64_t k = 0; k < values; k += m_.values()) {
               const auto live = static_cast<int>(std::min<int64_t>(m_.values(), values - k));
               b_.Store(to + at + k, Prepare(LoadVector(data_ + from + at + k, m_.values(), live)),
                        m_.values());
             }
           });
}

void RowCopier::PadRun(const Address& to, int64_t count) const {
  const Expr zero = zero_point_ ? Prepare(Broadcast(*zero_point_, m_.values()))
                                : ir::Splat(0, {m_.data, m_.values()});
  ForDepth(b_, {0, count}, count, kVectorsInStep * m_.values(),
           [&](const Expr& at, int64_t values) {
             for (int64_t k = 0; k < values; k += m_.values())
               b_.Store(to + at + k, zero, m_.values());
           });
}

Expr RowCopier::Prepare(const Expr& stored) const {
  const Expr x = Convert(m_, stored);
  if (!zero_point_ || m_.needs_column_sums()) return x;
  return x - Broadcast(Cast(*zero_point_, m_.data), m_.values());
}

}  // namespace tiletune
