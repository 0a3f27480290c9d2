#include "kernels/ops/matmul/blocks/block_schedule.h"

#include <algorithm>

#include "kernels/gen/work_items.h"

namespace tiletune {
namespace {

constexpr double kMemoryBytesPerCycle = 8;

double Real(int64_t count) { return static_cast<double>(count); }

int64_t VectorsOf(const BlockTiling& t) { return t.layout.width / t.columns_in_vector(); }
int64_t StepsOf(const BlockTiling& t) {
  return t.layout.format.block / (t.micro_kernel.depth * t.rows_in_vector());
}

// The operations that make one vector of operands from what is packed.
double UnpackOperations(const BlockTiling& t) {
  const WeightFormat& format = t.layout.format;
  if (!t.has_bytes()) return 3 + (format.has_zero_points ? 1 : 0) + (t.scales_weights ? 1 : 0);
  if (format.bits == 8) return 0;
  return t.layout.is_signed ? 1 : 1.5;
}

// For one block, on a core that has two multipliers and two load ports. On x86 a third vector unit
// takes some of the rest.
double BlockCycles(const BlockTiling& t, int64_t rows) {
  const MicroKernel& m = t.micro_kernel;
  const double lines = Real(CeilDiv(rows, t.rows_in_vector()));
  const double sums = lines * Real(VectorsOf(t));
  const double operands = Real(StepsOf(t) * VectorsOf(t));
  const double products = lines * operands;
  const double each = m.is_fused() ? 1 : (m.is_for_nibbles || !t.has_bytes() ? 2 : 4);
  const bool scales_sums = t.has_bytes() || !t.scales_weights;
  const double multiplies = products + (scales_sums ? 2 * sums : 0);
  const double operations = products * each + (scales_sums ? 4 * sums : 0) +
                            (t.expands ? 0 : operands * UnpackOperations(t));
  // Totals that do not fit beside the sums wait in memory.
  const double spilled =
      scales_sums ? std::max(0.0, Real(RegistersNeeded(t) - m.registers) + sums) : 0;
  const double loads = operands + lines * Real(StepsOf(t)) / (m.by_lane() ? 4 : 1);
  const double units = m.by_lane() ? 2 : 3;
  // A sum waits four cycles for its last step, though blocks overlap a little.
  const double latency = 2 * Real(StepsOf(t));
  return std::max({multiplies / 2, operations / units, loads / 2, latency}) +
         (loads + operations) / 8 + 2 * spilled + 2;
}

}  // namespace

bool CanPairColumns(const MatmulProblem& problem) {
  const MicroKernel m = MicroKernelFor(problem);
  return problem.params.dtype.weight.bits == 4 && m.weight == ir::Scalar::kU8 && m.is_fused();
}

BlockTiling MakeTiling(const MatmulProblem& problem, const BlockSchedule& s) {
  const MatmulParams& w = problem.params;
  const MicroKernel m = MicroKernelFor(problem);
  const int64_t width =
      RoundUp(std::min(s.columns, w.n), int64_t{m.lanes} * (s.pairs_columns ? 2 : 1));
  BlockTiling t{.micro_kernel = m,
                .layout = {w.dtype.weight, w.n, BlockCount(w), width, m.can_pair_rows() ? 2 : 1,
                           s.pairs_columns, m.weight != ir::Scalar::kU8},
                .rows = Axis::Balanced(w.m, s.m.tile),
                .columns = Axis::WithRemainder(w.n, width),
                .blocks = std::min(s.blocks, BlockCount(w)),
                .prefetch = s.prefetch};
  t.expands = s.expands && (!t.has_bytes() || w.dtype.weight.bits == 4);
  t.scales_weights = !t.has_bytes() && (s.scales_weights || t.expands);
  t.parts = {1, std::min(s.parts.rows, t.rows.tiles()),
             std::min(s.parts.columns, t.columns.tiles())};
  t.row_block = std::min(s.m.block, CeilDiv(t.rows.tiles(), t.parts.rows));
  // A block that was all of the rows says only that they fitted the cache.
  if (!problem.sizes.m.is_fixed() && t.row_block * t.parts.rows >= t.rows.tiles()) t.row_block *= 2;
  return t;
}

PanelLayout PanelLayoutOf(const MatmulProblem& problem, const BlockSchedule& s) {
  return {MakeTiling(problem, s).layout.width, s.pairs_columns ? 2 : 1};
}

// The totals of a tile are needed once a block, and may wait in memory.
int64_t RegistersNeeded(const BlockTiling& t) {
  const MicroKernel& m = t.micro_kernel;
  const int64_t lines = CeilDiv(t.rows.size, t.rows_in_vector());
  // For ARM, LLVM moves loads ahead, and each row then takes about a register and a half.
  const int64_t held = m.by_lane() ? lines + lines / 2 : std::min(lines, VectorsOf(t));
  const int64_t words = t.has_bytes() || t.expands ? 0 : VectorsOf(t);
  return lines * VectorsOf(t) + held + words + (t.expands ? 1 : 2) + (m.is_fused() ? 0 : 1);
}

double EstimateCycles(const MatmulProblem& problem, const BlockSchedule& schedule) {
  const BlockTiling t = MakeTiling(problem, schedule);
  const double row_tiles = Real(CeilDiv(t.rows.tiles(), t.parts.rows));
  const double row_blocks = std::ceil(row_tiles / Real(t.row_block));
  const double records = Real(CeilDiv(t.columns.tiles(), t.parts.columns) * t.layout.blocks);
  const double tile = (Real(t.rows.count) * BlockCycles(t, t.rows.size) +
                       Real(t.rows.edge_count) * BlockCycles(t, t.rows.edge_size)) /
                      Real(t.rows.tiles());
  const double expanding =
      t.expands ? Real(StepsOf(t) * VectorsOf(t)) * (1 + UnpackOperations(t) / 3) : 0;
  const double fetching = Real(t.layout.record_bytes()) / kMemoryBytesPerCycle;
  const double quantising = t.has_bytes()
                                ? row_tiles * Real(t.rows.size * t.layout.blocks) *
                                      (8 + 2 * Real(t.layout.format.block / t.micro_kernel.lanes))
                                : 0;
  const double multiplying = row_tiles * tile + row_blocks * expanding;
  // The shorter of the two mostly hides behind the longer.
  const double each =
      std::max(multiplying, fetching) + std::min(multiplying, row_blocks * fetching) / 4;
  // A narrow panel is read in a steadier stream.
  const double cycles =
      records * each * (1 + Real(t.layout.width / t.micro_kernel.lanes) / 50) + quantising;
  return CyclesOnThreads(cycles, t.parts.rows * t.parts.columns, problem.target);
}

}  // namespace tiletune
