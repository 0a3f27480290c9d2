#include "kernels/gen/cpu_schedule.h"

#include <algorithm>
#include <numeric>

#include "kernels/gen/data_block.h"
#include "kernels/gen/register_tile.h"

namespace tiletune {
namespace {

constexpr int kUsualRows = 4;

// The edge takes whichever group suits its few columns, within the main tile's registers.
PanelShape EdgePanel(const Problem& problem, const Tiling& tiling, bool is_packed) {
  PanelShape best = tiling.panel;
  best.columns = tiling.columns.edge_size;
  if (!is_packed || best.columns == 0) return best;
  // A layout that is shared must not depend on the rows.
  const int64_t rows = problem.workload.panel ? kUsualRows : tiling.rows.size;
  const auto cycles = [&](const PanelShape& shape) {
    return TileCycles(tiling.micro_kernel, rows, shape, problem.workload.k);
  };
  for (const int group : kGroups) {
    const PanelShape shape{best.columns, group * tiling.micro_kernel.depth, best.lanes};
    if (shape.vectors() <= tiling.panel.vectors() && cycles(shape) < cycles(best)) best = shape;
  }
  return best;
}

}  // namespace

PanelShape MainPanel(const Problem& problem, const CpuSchedule& s) {
  const MicroKernel m = MicroKernelFor(problem);
  const int in_place_group = problem.workload.layout == Layout::kNK ? m.lanes : 1;
  return {std::min(s.n.tile, problem.workload.n),
          (s.pack ? static_cast<int>(s.group) : in_place_group) * m.depth, m.values()};
}

PanelLayout PanelLayoutOf(const Problem& problem, const CpuSchedule& s) {
  return {MainPanel(problem, s).columns, s.group};
}

Tiling MakeTiling(const Problem& problem, const CpuSchedule& s) {
  const Workload& w = problem.workload;
  Tiling t{.micro_kernel = MicroKernelFor(problem),
           .rows = Axis::Balanced(w.m, s.m.tile),
           .columns = Axis::WithRemainder(w.n, s.n.tile),
           .panel = MainPanel(problem, s)};
  t.edge_panel = EdgePanel(problem, t, s.pack);
  t.parts = {std::min(s.parts.batch, w.batch), std::min(s.parts.rows, t.rows.tiles()),
             std::min(s.parts.columns, t.columns.tiles())};
  t.row_block = std::min(s.m.block, CeilDiv(t.rows.tiles(), t.parts.rows));
  t.column_block = std::min(s.n.block, CeilDiv(t.columns.tiles(), t.parts.columns));

  t.unroll = RoundUp(std::min(s.k.tile, w.k), std::max(t.panel.group, t.edge_panel.group));
  const bool packs_each_block = s.pack && !w.packs_ahead();
  int64_t multiple = std::lcm(t.unroll, packs_each_block ? t.panel.lanes : 1);
  if (NeedsDataBlock(w, t.micro_kernel))
    multiple = std::lcm(multiple, DataBlockRun(w, t.micro_kernel));
  t.kc = std::min(RoundUp(s.k.block * s.k.tile, multiple), w.k);
  return t;
}

}  // namespace tiletune
