// Where a packed weight's values lie. It is plain data, so the workstation can pack for a device
// that is not at hand.
#pragma once

#include <algorithm>
#include <string>

#include "kernels/gen/cpu_schedule.h"
#include "kernels/gen/gpu_schedule.h"

namespace tiletune {

// Packed panels lie one after another, each `depth` deep.
struct PackedLayout {
  const Tiling& tiling;
  int64_t depth;

  int64_t PaddedDepth() const {
    return RoundUp(depth, std::max(tiling.panel.group, tiling.edge_panel.group));
  }
  int64_t PanelSize() const { return tiling.panel.width() * PaddedDepth(); }

  // The weights of that many panels, the last of which may be the edge.
  int64_t Size(int64_t panels) const;
};

// They follow the panels of a matrix that is packed ahead.
int64_t ColumnSumBytes(const MicroKernel& micro_kernel, int64_t columns);

// What the set-up step of a packed_dense makes of the weight.
std::string PackWeight(const Problem& problem, const CpuSchedule& schedule, const Tensor& weight);
std::string PackWeight(const Problem& problem, const GpuSchedule& schedule, const Tensor& weight);

}  // namespace tiletune
