// Covering any number of rows with kernels for a few. Each call is a pass over the weight, so few
// calls of large kernels usually win, but the measured times have the last word.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace tiletune {

struct RowKernel {
  int64_t rows = 1;
  std::optional<double> seconds;
  // Then it is the one for its own m, whatever the times say.
  bool is_named = false;
};

// Beyond this, it matters little how the last few rows are covered.
inline constexpr int64_t kPlannedRows = 256;

// For each number of rows from 1 to kPlannedRows, the index of the kernel to call first.
// The kernels are in order of their rows, from 1 up.
std::vector<size_t> PlanRows(std::span<const RowKernel> kernels);

}  // namespace tiletune
