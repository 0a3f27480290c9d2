#include "kernels/ops/matmul/gpu_cost.h"

#include <algorithm>
#include <cmath>

#include "common/arithmetic.h"

namespace tiletune {

double EstimateGpuCost(const MatmulProblem& p, const GpuSchedule& schedule) {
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
  return thread * threads * traffic + packing;
}

}  // namespace tiletune
