#include "kernels/ops/matmul/row_ranges.h"

#include <cmath>

namespace tiletune {
namespace {

// A kernel for fewer rows than this has one short tile, which is a poor way to take more.
constexpr int64_t kFewRows = 8;

// The fewest rows that go to the larger of two neighbours.
int64_t Divide(int64_t smaller, int64_t larger) {
  const double middle = std::sqrt(static_cast<double>(smaller) * static_cast<double>(larger));
  return 1 + (smaller < kFewRows ? smaller : static_cast<int64_t>(middle));
}

}  // namespace

Interval RowsServedBy(int64_t rows, const std::set<int64_t>& tuned, Interval all) {
  const auto own = tuned.find(rows);
  return {own == tuned.begin() ? all.begin : Divide(*std::prev(own), rows),
          std::next(own) == tuned.end() ? all.end : Divide(rows, *std::next(own))};
}

}  // namespace tiletune
