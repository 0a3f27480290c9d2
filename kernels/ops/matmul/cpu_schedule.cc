#include "kernels/ops/matmul/cpu_schedule.h"

#include <algorithm>
#include <numeric>

#include "kernels/ops/matmul/data_block.h"
#include "kernels/ops/matmul/register_tile.h"
#include "kernels/ops/matmul/row_reader.h"

namespace tiletune {
namespace {

constexpr int kUsualRows = 4;
constexpr int64_t kShortestRun = 8;

// The edge takes whichever group suits its few columns, within the main tile's registers.
PanelShape EdgePanel(const MatmulProblem& problem, const Tiling& tiling, bool is_packed) {
  PanelShape best = tiling.panel;
  best.columns = tiling.columns.edge_size;
  // Kernels that share a layout may be for either unit, and a matrix unit takes only one group.
  if (!is_packed || best.columns == 0 || StreamingKernelFor(problem, Unit::kSme) != nullptr)
    return best;
  // A layout that is shared must not depend on the rows.
  const int64_t rows = problem.params.panel ? kUsualRows : tiling.rows.size;
  const auto cycles = [&](const PanelShape& shape) {
    return TileCycles(tiling.micro_kernel, rows, shape, problem.params.k);
  };
  for (const int group : kGroups) {
    const PanelShape shape{best.columns, group * tiling.micro_kernel.depth, best.lanes};
    if (shape.vectors() <= tiling.panel.vectors() && cycles(shape) < cycles(best)) best = shape;
  }
  return best;
}

// Each row then takes a general register for its address.
bool ReadsInPlace(const MatmulProblem& problem, const Tiling& t) {
  const std::string_view arch = problem.target.isa.arch;
  const int64_t spare_registers = arch == "aarch64" ? 16 : arch == "x86_64" ? 9 : 6;
  const int64_t run = problem.rows->CopyLength(t.DataKernel());
  return problem.rows->RunStride() && !t.DataKernel().converts_data() &&
         (t.rows.size <= spare_registers || t.streaming != nullptr) && run % t.panel.group == 0 &&
         run % t.edge_panel.group == 0 && run >= kShortestRun;
}

}  // namespace

MicroKernel MicroKernelFor(const MatmulProblem& problem) {
  MicroKernel m = MicroKernelFor(problem.params.dtype, problem.target.isa);
  const double reads = Roughly(problem.sizes.m * problem.sizes.k);
  if (m.data == ir::Scalar::kBf16 && reads > 4 * Roughly(problem.rows->Elements()))
    m.stored_data = m.data;
  return m;
}

const StreamingKernel* StreamingKernelFor(const MatmulProblem& problem, Unit unit) {
  if (unit == Unit::kVectors) return nullptr;
  return StreamingKernelFor(problem.params.dtype, problem.target.isa,
                            kUnitWords.at(static_cast<size_t>(unit)));
}

bool CanPipeline(const MatmulProblem& problem) {
  return problem.target.pipeline != Pipeline::kNo && CanPipeline(MicroKernelFor(problem));
}

// A matrix unit takes halves as they are.
MicroKernel Tiling::DataKernel() const {
  MicroKernel m = micro_kernel;
  if (streaming != nullptr) m.data = streaming->operand;
  return m;
}

PanelShape MainPanel(const MatmulProblem& problem, const CpuSchedule& s) {
  const MicroKernel m = MicroKernelFor(problem);
  const int in_place_group = problem.params.layout == Layout::kNK ? m.lanes : 1;
  return {std::min(s.n.tile, problem.params.n),
          (s.pack ? static_cast<int>(s.group) : in_place_group) * m.depth, m.values()};
}

PanelLayout PanelLayoutOf(const MatmulProblem& problem, const CpuSchedule& s) {
  return {MainPanel(problem, s).columns, s.group};
}

Tiling MakeTiling(const MatmulProblem& problem, const CpuSchedule& s) {
  const MatmulParams& w = problem.params;
  Tiling t{.micro_kernel = MicroKernelFor(problem),
           .rows = Axis::Balanced(w.m, s.m.tile),
           .columns = Axis::WithRemainder(w.n, s.n.tile),
           .panel = MainPanel(problem, s)};
  t.edge_panel = EdgePanel(problem, t, s.pack);
  t.streaming = StreamingKernelFor(problem, s.unit);
  if (t.streaming != nullptr) {
    t.packed_data = {t.streaming->operand, t.streaming->depth, t.rows.size};
  } else if (s.pack && s.pipeline != Pipeline::kNo) {
    t.pipelining.pipeline = s.pipeline;
    if (s.pack_data) t.packed_data = {t.micro_kernel.data, t.micro_kernel.depth, t.rows.size};
    if (s.pack_data)
      t.pipelining.packed_step_bytes =
          static_cast<int>(t.packed_data->StepSize()) * SizeOf(t.micro_kernel.data);
  }
  t.parts = {std::min(s.parts.batch, w.batch), std::min(s.parts.rows, t.rows.tiles()),
             std::min(s.parts.columns, t.columns.tiles())};
  t.row_block = std::min(s.m.block, CeilDiv(t.rows.tiles(), t.parts.rows));
  t.column_block = std::min(s.n.block, CeilDiv(t.columns.tiles(), t.parts.columns));

  t.unroll = RoundUp(std::min(s.k.tile, w.k), std::max(t.panel.group, t.edge_panel.group));
  const bool packs_each_block = s.pack && !w.packs_ahead;
  int64_t multiple = std::lcm(t.unroll, packs_each_block ? t.panel.lanes : 1);
  if (NeedsDataBlock(problem, t.DataKernel()))
    multiple = std::lcm(multiple, problem.rows->CopyLength(t.DataKernel()));
  t.kc = std::min(RoundUp(s.k.block * s.k.tile, multiple), w.k);
  t.reads_in_place = ReadsInPlace(problem, t);
  return t;
}

// A block that was the whole of its axis says only that the axis fitted the cache, so it is given
// room to grow.
Tiling MakeOpenTiling(const MatmulProblem& problem, CpuSchedule schedule) {
  constexpr int64_t kGrowth = 4;
  constexpr int64_t kLeastDepthBlock = 256;
  const auto& [batch, m, n, k, weight_stride] = problem.sizes;
  if (!k.is_fixed() && schedule.unit != Unit::kVectors && MainPanel(problem, schedule).group > 1) {
    // An open depth has no whole groups, so such a kernel is an ordinary one of the usual height.
    schedule.unit = Unit::kVectors;
    schedule.m.tile = std::min<int64_t>(schedule.m.tile, kUsualRows);
  }
  if (!k.is_fixed()) schedule.group = 1;
  if (!k.is_fixed() && MicroKernelFor(problem).depth > 1) schedule.pack_data = false;
  Tiling t = MakeTiling(problem, schedule);
  if (!m.is_fixed() && t.row_block * t.parts.rows >= t.rows.tiles()) t.row_block *= kGrowth;
  if (!k.is_fixed() && t.kc == problem.params.k)
    t.kc = RoundUp(std::max(t.kc, kLeastDepthBlock), t.unroll);
  if (n.is_fixed()) return t;
  if (t.column_block * t.parts.columns >= t.columns.tiles()) t.column_block *= kGrowth;
  t.panel.columns = t.panel.width();
  t.edge_panel = {t.panel.columns_per_vector(), t.panel.group, t.panel.lanes};
  t.columns = {t.panel.columns, CeilDiv(n.high(), t.panel.columns)};
  return t;
}

PackedLayout PackedLayoutOf(const MatmulParams& w, const Tiling& t, int64_t depth) {
  const PanelShape& last = t.columns.edge_count > 0 ? t.edge_panel : t.panel;
  const MicroKernel& m = t.micro_kernel;
  return {.format = w.dtype.weight,
          .nr = t.columns.size,
          .panels = t.columns.tiles(),
          .depth = RoundUp(depth, std::max(t.panel.group, last.group)),
          .whole = {t.panel.width(), t.panel.group},
          .last = {last.width(), last.group},
          .alignment_bits = 8 * kLineBytes,
          .column_sum_bytes = m.needs_column_sums() ? RoundUp(w.n * SizeOf(m.sum), kLineBytes) : 0};
}

}  // namespace tiletune
