#include "tuner/export/row_plan.h"

#include "tests/support/catch.h"

namespace tiletune {
namespace {

using Rows = std::vector<int64_t>;

Rows Cut(int64_t rows, const std::vector<RowKernel>& kernels) {
  const std::vector<size_t> plan = PlanRows(kernels);
  Rows pieces;
  for (; rows > 0; rows -= pieces.back()) pieces.push_back(kernels[plan[rows - 1]].rows);
  return pieces;
}

TEST_CASE("rows are cut by the kernels' times, except that a named m has its own kernel") {
  std::vector<RowKernel> kernels = {{1, 10}, {4, 11}, {5, 12}, {8, 30}, {16, 35}, {300, 600}};
  CHECK(Cut(8, kernels) == Rows{4, 4});
  CHECK(Cut(9, kernels) == Rows{5, 4});
  CHECK(Cut(37, kernels) == Rows{16, 16, 5});
  CHECK(Cut(256, kernels) == Rows(16, 16));
  kernels[3].is_named = true;
  CHECK(Cut(8, kernels) == Rows{8});
  CHECK(Cut(24, kernels) == Rows{4, 16, 4});
}

TEST_CASE("where a kernel has no time, rows are cut into few pieces and none is tiny") {
  const std::vector<RowKernel> kernels = {{1}, {2}, {3}, {4, 1}, {5}, {6}, {7}, {8}, {64}};
  CHECK(Cut(9, kernels) == Rows{6, 3});
  CHECK(Cut(136, kernels) == Rows{64, 64, 8});
}

}  // namespace
}  // namespace tiletune
