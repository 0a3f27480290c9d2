// Where a packed weight's values lie, for a CPU and a GPU alike. A panel is nr columns over the
// whole depth, and panels lie one after another. Padding, in either direction, is zero.
#pragma once

#include <string>

#include "common/tensor.h"
#include "kernels/target/dtype.h"

namespace tiletune {

// `group` depth values of a column lie side by side.
constexpr int64_t PackedIndex(int64_t column, int64_t k, int64_t width, int64_t group) {
  return (k / group * width + column) * group + k % group;
}

// Sizes count weights.
struct PackedLayout {
  struct Panel {
    // The columns with their padding.
    int64_t width = 1;
    int64_t group = 1;
  };

  WeightFormat format;
  int64_t nr = 1;
  int64_t panels = 1;
  // Padded to whole groups.
  int64_t depth = 1;
  Panel whole;
  Panel last;
  int64_t alignment_bits = 8;
  // An int32 for each column follows the panels, if this is not 0.
  int64_t column_sum_bytes = 0;

  int64_t PanelSize() const { return whole.width * depth; }

  // Of that many neighbouring panels.
  int64_t Size(int64_t count) const;
  int64_t MatrixBytes() const { return Size(panels) * format.bits / 8 + column_sum_bytes; }
};

// The matrices of a weight as they arrive.
struct WeightStrides {
  int64_t batch;
  int64_t n;
  int64_t k;
  int64_t column_stride;
  int64_t depth_stride;
};

// What a kernel's set-up step makes of the weight, so that it can be packed with no device at hand.
std::string PackWeight(const PackedLayout& layout, const WeightStrides& from, const Tensor& weight);

}  // namespace tiletune
