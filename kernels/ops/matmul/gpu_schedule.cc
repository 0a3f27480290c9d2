#include "kernels/ops/matmul/gpu_schedule.h"

#include <algorithm>
#include <numeric>

#include "common/arithmetic.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

// Mesa's lavapipe silently ends a shader's loops after 65,535 turns in all.
constexpr int64_t kMaxTurnsInPass = 16384;

// The runtime keeps submissions short by dealing out workgroups, so one alone must be brief.
int64_t MostMultipliesInPass(const GpuLimits& gpu) {
  return int64_t{1} << (gpu.kind == GpuKind::kIntegrated ? 23 : 27);
}

// Vectors are aligned, so their width must divide every stride that they are reached by.
int Lanes(int64_t most, const Size& stride) {
  return static_cast<int>(std::gcd(most, ContentOf(stride)));
}

// A narrow extent keeps whole vectors, since stores are masked in any case.
Spread Clamp(Spread spread, int64_t extent, int64_t vector) {
  spread.each = std::min(spread.each, RoundUp(extent, Lanes(vector, spread.each)));
  spread.threads = std::min(spread.threads, CeilDiv(extent, spread.each));
  return spread;
}

// Each row is runs of so many values that lie side by side.
VectorLayout RowsInPlace(const MatmulProblem& p, int64_t depth, const Size& run) {
  const MatmulParams& w = p.params;
  const int64_t unit = w.dtype.is_integer() ? kBytesInWord : 1;
  if (run % unit != 0) return {.outer_stride = w.k, .depth_stride = unit, .loose_bytes = w.k};
  return {.depth_lanes = Lanes(depth, run / unit), .outer_stride = GpuDepth(p)};
}

VectorLayout PackedVectors(const GpuSchedule& s) {
  const auto group = static_cast<int>(s.group);
  return {.outer_lanes = group == 1 ? Lanes(s.vector, s.columns.each) : 1,
          .depth_lanes = group,
          .outer_stride = group,
          .depth_stride = s.columns.size()};
}

}  // namespace

int64_t GpuDepth(const MatmulParams& w) {
  return w.dtype.is_integer() ? CeilDiv(w.k, kBytesInWord) : w.k;
}

Size GpuDepth(const MatmulProblem& p) {
  return p.sizes.k.is_fixed() ? GpuDepth(p.params) : p.sizes.k;
}

int64_t GpuTiling::SharedBytes() const {
  int64_t values = split == 1 ? 0 : threads() * sums();
  if (stage.data) values += StagedBlock{data, rows.size(), step(), pad}.Size();
  if (stage.weight) values += StagedBlock{weight, columns.size(), step(), pad}.Size();
  return values * SizeOf(micro_kernel.sum);
}

GpuTiling MakeTiling(const MatmulProblem& problem, const GpuSchedule& schedule) {
  const MatmulParams& w = problem.params;
  const int64_t k = GpuDepth(w);
  GpuTiling t{schedule, MicroKernelFor(w.dtype, problem.target.isa)};
  if (w.dtype.has_blocks()) t.vector = kGpuVectors.back();
  t.rows = Clamp(t.rows, w.m, 1);
  t.columns = Clamp(t.columns, w.n, t.vector);
  t.row_tiles = CeilDiv(w.m, t.rows.size());
  t.column_tiles = CeilDiv(w.n, t.columns.size());

  if (w.dtype.has_blocks()) {
    t.unroll = kMinBlock;
    t.turns = w.dtype.weight.block / kMinBlock;
    t.split = std::min(t.split, BlockCount(w));
  } else {
    t.unroll = RoundUp(std::min(t.unroll, k), t.pack ? t.group : 1);
    t.split = std::min(t.split, CeilDiv(k, t.unroll));
    t.turns = t.stage.any() ? std::min(t.turns, CeilDiv(k, t.split * t.unroll)) : 1;
  }

  const int depth_lanes = Lanes(t.vector, t.unroll);
  t.data = RowsInPlace(problem, depth_lanes, problem.rows->RunLength());
  t.weight = t.pack ? PackedVectors(t)
                    : WeightInPlace(problem, Lanes(t.vector, t.columns.each), depth_lanes);

  const int64_t steps = CeilDiv(GpuDepth(problem).high(), t.step());
  const int64_t max_steps =
      std::min(kMaxTurnsInPass / t.turns, MostMultipliesInPass(*problem.target.gpu) /
                                              t.rows.size() / t.columns.size() / t.step());
  // Equal passes, so that the time of one foretells the next.
  const int64_t steps_in_pass = CeilDiv(steps, CeilDiv(steps, std::max<int64_t>(max_steps, 1)));
  t.pass_depth = steps_in_pass * t.step();
  t.passes = CeilDiv(steps, steps_in_pass);
  return t;
}

// A weight that changes from run to run is read where it lies.
GpuTiling MakeOpenTiling(const MatmulProblem& problem, GpuSchedule schedule) {
  if (problem.sizes.List() == MatmulSizes::Of(problem.params).List())
    return MakeTiling(problem, schedule);
  schedule.pack = schedule.pack && problem.params.packs_ahead;
  schedule.prefetch = schedule.prefetch && problem.sizes.k.is_fixed();
  if (MakeTiling(problem, schedule).SharedBytes() > problem.target.gpu->shared_bytes)
    schedule.pad = false;
  return MakeTiling(problem, schedule);
}

int64_t PackedDepth(const MatmulParams& w, const GpuTiling& t) {
  return RoundUp(GpuDepth(w), t.group);
}

// A word of bytes is as four times the group.
PackedLayout PackedLayoutOf(const MatmulParams& w, const GpuTiling& t) {
  const PackedLayout::Panel panel{t.columns.size(), t.group * t.micro_kernel.depth};
  const int64_t depth = PackedDepth(w, t) * t.micro_kernel.depth;
  return {w.dtype.weight, panel.width, t.column_tiles, depth, panel, panel};
}

BlockLayout BlockLayoutOf(const MatmulParams& w, const GpuTiling& t) {
  return {w.dtype.weight, w.n, BlockCount(w), t.columns.size()};
}

int64_t PackedBytes(const MatmulParams& w, const GpuTiling& t) {
  if (w.dtype.has_blocks()) return BlockLayoutOf(w, t).bytes();
  return w.batch * PackedLayoutOf(w, t).MatrixBytes();
}

VectorLayout WeightInPlace(const MatmulProblem& p, int64_t columns, int64_t depth) {
  const MatmulParams& w = p.params;
  if (w.layout == Layout::kNK) return RowsInPlace(p, depth, p.sizes.k);
  if (w.dtype.is_integer()) return {.depth_stride = kBytesInWord * w.n, .loose_bytes = w.k};
  return {.outer_lanes = Lanes(columns, p.sizes.n), .depth_stride = p.sizes.n};
}

}  // namespace tiletune
