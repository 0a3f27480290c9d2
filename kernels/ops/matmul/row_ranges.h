// Kernels that were tuned for a few numbers of rows share out all the others.
#pragma once

#include <set>

#include "kernels/ops/operation.h"

namespace tiletune {

// The numbers of rows, out of `all`, that go to the kernel for `rows`, which is one of `tuned`.
Interval RowsServedBy(int64_t rows, const std::set<int64_t>& tuned, Interval all);

}  // namespace tiletune
