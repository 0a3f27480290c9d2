#include "tuner/export/row_plan.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"

namespace tiletune {
namespace {

// A kernel is timed with its data in cache, and apart from the others, so a cut that wins by a
// little is not believed. In units of the time for one row.
constexpr double kCallPenalty = 0.1;
// With no times: a kernel for fewer rows than this waits for the weight just as long.
constexpr int64_t kFreeRows = 3;

std::vector<double> Costs(std::span<const RowKernel> kernels) {
  const bool are_timed =
      std::ranges::all_of(kernels, [](const RowKernel& k) { return k.seconds.has_value(); });
  std::vector<double> costs;
  for (const RowKernel& kernel : kernels) {
    costs.push_back(are_timed ? *kernel.seconds / *kernels[0].seconds + kCallPenalty
                              : static_cast<double>(std::max(kernel.rows, kFreeRows) + 1));
  }
  return costs;
}

}  // namespace

std::vector<size_t> PlanRows(std::span<const RowKernel> kernels) {
  Require(kernels.front().rows == 1, "no kernel is for one row");
  const std::vector<double> costs = Costs(kernels);
  std::vector<double> least = {0};
  std::vector<size_t> firsts;
  for (int64_t rows = 1; rows <= kPlannedRows; ++rows) {
    least.push_back(HUGE_VAL);
    firsts.push_back(0);
    for (size_t i = 0; i < kernels.size() && kernels[i].rows <= rows; ++i) {
      const double cost = costs[i] + least[rows - kernels[i].rows];
      // Of the orders of one cut, which differ by rounding, the largest kernel comes first.
      const bool is_as_good = cost <= least[rows] * (1 + 1e-9);
      if (!is_as_good && !(kernels[i].is_named && kernels[i].rows == rows)) continue;
      least[rows] = cost;
      firsts.back() = i;
    }
  }
  return firsts;
}

}  // namespace tiletune
