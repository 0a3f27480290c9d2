// Searches that never ran, written through the real log.
#pragma once

#include <string>

#include "tuner/log/log.h"

namespace tiletune {

// Two aarch64 cores. Boards with different clocks are unlike.
DeviceFacts MadeUpBoard(const std::string& label, int khz = 2'000'000);

Task MadeUpTask(const std::string& workload, const DeviceFacts& facts = MadeUpBoard("board"),
                int threads = 1);

struct MadeUpSearch {
  int trials = 10;
  // The winner's speed, which is twice the default's, and how far its samples stray.
  double gflops = 10;
  double noise = 0.001;
  // So that two searches can try different configs.
  int first_trial = 1;
  // If there is one, every seventh trial crashes with it.
  std::string message;
};

// The default comes first, and the last config wins. Only tile_m has a bearing on the others'
// times.
void LogMadeUpSearch(Log& log, const Task& task, const MadeUpSearch& search = {});
void LogMadeUpSearch(const std::string& path, const Task& task, const MadeUpSearch& search = {});

// That of the trial with this number.
std::string MadeUpConfig(int trial);

}  // namespace tiletune
