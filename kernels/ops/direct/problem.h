// What the generators of direct convolutions and of pools are asked for.
#pragma once

#include "kernels/ops/conv/window.h"

namespace tiletune {

// A generator unrolls the channels of a group.
inline constexpr int64_t kMaxGroupInputs = 16;
// Unless there is only one group.
inline constexpr int64_t kMaxGroupOutputs = 32;

struct DirectProblem {
  Window window;
  // As the kernel has it.
  OpenWindow open;
  // Each has its own weight.
  int64_t batch = 1;
  int64_t groups = 1;
  // The output's channels.
  int64_t n = 1;
  DType dtype;
  // Empty for a pool, which has no weight, and takes the largest value under the window.
  std::optional<Term> epilogue;
  Target target;

  bool is_pool() const { return !epilogue; }
  int64_t group_inputs() const { return window.channels / groups; }
  int64_t group_outputs() const { return n / groups; }
  // The rows of all the output's images.
  Size Lines() const { return batch * open.images * open.down.Stops(); }
};

Generator DirectOnCpu(const DirectProblem& problem);
Generator DirectOnVulkan(const DirectProblem& problem);

}  // namespace tiletune
