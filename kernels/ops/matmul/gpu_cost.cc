#include "kernels/ops/matmul/gpu_cost.h"

#include <algorithm>
#include <cmath>

#include "common/arithmetic.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

// Fitted to what Mesa's compilers for Mali and Adreno need; see tests/bench/mobile_gpus.py. They
// load up to four depth values of each row and column before they multiply.
int64_t GpuRegistersNeeded(const MatmulProblem& p, const GpuTiling& t) {
  constexpr int64_t kIndices = 6;
  const DType& dtype = p.params.dtype;
  const int64_t rows = t.rows.each;
  const int64_t columns = t.columns.each;
  // Bytes have a row of sums for the zero point, and with no dot product are taken out of their
  // words.
  const bool multiplies_bytes = dtype.is_integer() || dtype.quantises_data;
  const int64_t for_bytes =
      multiplies_bytes ? (p.target.isa.Has("shaderIntegerDotProduct") ? 1 : 5) * columns : 0;
  const int64_t others = kIndices + for_bytes;
  if (dtype.has_blocks()) {
    const bool has_tail = p.params.k % dtype.weight.block != 0;
    const int64_t codes = has_tail || dtype.weight.bits == 8 ? 8 : 2;
    return 2 * t.sums() + 9 * rows + codes * columns + others;
  }
  const int64_t staged =
      (t.stage.data ? t.rows.size() : 0) + (t.stage.weight ? t.columns.size() : 0);
  const int64_t addresses = rows * (p.rows->is_gathered() ? 4 : 2);
  return t.sums() + (rows + columns) * std::min<int64_t>(t.unroll, 4) + addresses + others +
         CeilDiv(staged * t.step(), t.threads());
}

}  // namespace

CostEstimate EstimateGpuCost(const MatmulProblem& p, const GpuSchedule& schedule) {
  const GpuCharacter gpu = CharacterOf(p.target);
  const GpuTiling t = MakeTiling(p, schedule);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const auto scalar_penalty = [](const VectorLayout& layout) {
    return 0.75 + 1.0 / layout.lanes();
  };
  const double step = real(t.step() / t.split);

  const auto supply = [&](bool is_staged, const Spread& spread, const VectorLayout& layout) {
    const double reads = real(spread.each) * scalar_penalty(layout);
    // Threads side by side read lines far apart, unless they split K.
    const bool is_scattered = &layout == &t.weight && layout.runs_along_depth() && t.split < 8;
    if (!is_staged) return reads * gpu.load * (is_scattered ? 2 : 1);
    const double copies = real(spread.size() * t.split) / real(t.threads());
    return reads * gpu.shared_load + copies * (gpu.load + gpu.shared_load);
  };
  // A block has sums of its own, beside the totals.
  const double registers = real(t.sums() * (p.params.dtype.has_blocks() ? 2 : 1));
  const double spills = std::max(1.0, registers / real(gpu.sums));
  const double each_depth = real(t.sums()) * spills + supply(t.stage.data, t.rows, t.data) +
                            supply(t.stage.weight, t.columns, t.weight) +
                            (4 + (t.stage.any() ? 2 * gpu.barrier : 0)) / step;
  const double rounds = std::ceil(std::log2(t.split) / 3);
  const double finish = real(t.sums()) * (gpu.load + 8 * rounds * gpu.shared_load) +
                        rounds * gpu.barrier + 8 * gpu.load;
  const double thread = each_depth * step * real(CeilDiv(GpuDepth(p.params), t.step())) + finish;

  const double threads =
      OccupiedThreads(p.target, real(p.params.batch * t.row_tiles * t.column_tiles), t.threads());
  const bool packs_each_call = t.pack && !p.params.packs_ahead;
  const double packing = packs_each_call ? real(PackedBytes(p.params, t)) * gpu.load : 0;
  // Squarer tiles fetch less through the caches.
  const double traffic = 1 + 1 / real(t.rows.size()) + 1 / real(t.columns.size());
  return WithSpills(p.target, GpuRegistersNeeded(p, t), {thread * threads * traffic + packing});
}

}  // namespace tiletune
