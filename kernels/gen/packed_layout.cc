#include "kernels/gen/packed_layout.h"

#include <cstring>

namespace tiletune {

int64_t PackedLayout::Size(int64_t panels) const {
  const int64_t last_width = panels == tiling.columns.tiles() && tiling.columns.edge_count > 0
                                 ? tiling.edge_panel.width()
                                 : std::max(tiling.panel.width(), tiling.edge_panel.width());
  return RoundUp((panels - 1) * PanelSize() + last_width * PaddedDepth(),
                 kLineBytes / SizeOf(tiling.micro_kernel.stored_weight));
}

int64_t ColumnSumBytes(const MicroKernel& m, int64_t columns) {
  return m.needs_column_sums() ? RoundUp(columns * SizeOf(m.sum), kLineBytes) : 0;
}

std::string PackWeight(const Problem& problem, const CpuSchedule& schedule, const Tensor& weight) {
  const Workload& w = problem.workload;
  const Tiling t = MakeTiling(problem, schedule);
  const PackedLayout layout{t, w.k};
  const int64_t bytes = SizeOf(t.micro_kernel.stored_weight);
  const int64_t panel_bytes = layout.Size(t.columns.tiles()) * bytes;
  const int64_t matrix_bytes = panel_bytes + ColumnSumBytes(t.micro_kernel, w.n);
  const int64_t depth_stride = w.layout == Layout::kNK ? 1 : w.n;
  std::string packed(w.batch * matrix_bytes, 0);
  for (int64_t batch = 0; batch < w.batch; ++batch) {
    char* const matrix = packed.data() + batch * matrix_bytes;
    for (int64_t column = 0; column < w.n; ++column) {
      const int64_t tile = column / t.columns.size;
      const PanelShape& shape = tile < t.columns.count ? t.panel : t.edge_panel;
      const int64_t width = shape.width();
      const int64_t first = batch * w.n * w.k + column * (w.layout == Layout::kNK ? w.k : 1);
      double sum = 0;
      for (int64_t k = 0; k < w.k; ++k) {
        const int64_t from = first + k * depth_stride;
        const int64_t to =
            tile * layout.PanelSize() + PackedIndex(column % t.columns.size, k, width, shape.group);
        std::memcpy(matrix + to * bytes, &weight.bytes[from * bytes], bytes);
        if (t.micro_kernel.needs_column_sums()) sum += weight.At(from);
      }
      if (t.micro_kernel.needs_column_sums())
        WriteElement(Element::kI32, matrix + panel_bytes, column, sum);
    }
  }
  return packed;
}

// A word of bytes is as four times the group.
std::string PackWeight(const Problem& problem, const GpuSchedule& schedule, const Tensor& weight) {
  const Workload& w = problem.workload;
  const GpuTiling t = MakeTiling(problem, schedule);
  const int64_t bytes = SizeOf(t.micro_kernel.stored_weight);
  const int64_t width = t.columns.size();
  const int64_t panel_size = width * PackedDepth(w, t) * t.micro_kernel.depth;
  std::string packed(PackedBytes(w, t), 0);
  for (int64_t batch = 0; batch < w.batch; ++batch) {
    for (int64_t column = 0; column < w.n; ++column) {
      const int64_t panel = (batch * t.column_tiles + column / width) * panel_size;
      for (int64_t k = 0; k < w.k; ++k) {
        const int64_t from =
            batch * w.n * w.k + (w.layout == Layout::kNK ? column * w.k + k : k * w.n + column);
        const int64_t to =
            panel + PackedIndex(column % width, k, width, t.group * t.micro_kernel.depth);
        std::memcpy(&packed[to * bytes], &weight.bytes[from * bytes], bytes);
      }
    }
  }
  return packed;
}

}  // namespace tiletune
