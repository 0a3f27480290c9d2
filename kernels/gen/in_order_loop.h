// The inner loop of a register tile for an in-order ARM core, as assembly, since LLVM would not
// keep its order.
//
// Such a core multiplies one vector in a cycle, and stops for two at each 128-bit load. But it has
// a second slot for smaller instructions. So a vector is loaded as two halves, the upper by way of
// a general register, while earlier operands are multiplied. Some of a turn's loads therefore lie
// in the turn before it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/gen/micro_kernels.h"
#include "kernels/target/target.h"

namespace tiletune {

struct InOrderTile {
  // Not kNo.
  Pipeline pipeline = Pipeline::kA55;
  int rows = 1;
  int vectors = 1;
  // In a turn of the loop.
  int steps = 1;
  // From one step of packed data to the next. 0 if each row is read where it lies.
  int packed_step_bytes = 0;

  auto operator<=>(const InOrderTile&) const = default;
};

// Its operands are the number of turns, which is at least 1; the address of the weights; and that
// of the packed data, or of each row.
struct InOrderLoop {
  std::string text;
  // By row, then by vector, then by register of a sum.
  std::vector<std::string> sums;
  std::vector<std::string> clobbers;
  // Of a turn, with every load hitting L1.
  int cycles = 0;
};

// Whether the micro-kernel can have such a loop at all.
bool CanPipeline(const MicroKernel& micro_kernel);

// Empty for a tile that is too small to hide its loads, or that leaves them no registers.
const std::optional<InOrderLoop>& ScheduleInOrder(const MicroKernel& micro_kernel,
                                                  const InOrderTile& tile);

}  // namespace tiletune
