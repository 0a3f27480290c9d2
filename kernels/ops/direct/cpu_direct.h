// The loops around a window's register tile on a CPU.
#pragma once

#include "kernels/ops/direct/window_tile.h"

namespace tiletune {

struct DirectSchedule {
  // Of a register tile.
  int64_t columns = 1;
  int64_t channels = 1;
  // The tiles of channels that go down the image together.
  int64_t block = 1;
  // Whether those channels of the rows under the window are first copied side by side. Bytes and
  // halves are then widened once, and pixels far apart no longer evict each other.
  bool pack = false;
  // How many ways the rows and the channels are shared out among threads.
  int64_t row_parts = 1;
  int64_t channel_parts = 1;
};

// Within the extents, and with whole steps of channels.
DirectSchedule Clamped(const DirectProblem& problem, DirectSchedule schedule);

Plan GenerateCpuDirect(const DirectProblem& problem, const DirectSchedule& schedule);

}  // namespace tiletune
