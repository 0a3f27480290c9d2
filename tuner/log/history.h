// How a task's searches went, from its trials alone, which is quick for millions of them.
#pragma once

#include <string>

#include "tuner/log/log.h"

namespace tiletune {

struct PastTrial {
  Trial trial;
  // Since 1970, and of searching this task, over all its runs.
  double unix_seconds = 0;
  double search_seconds = 0;
};

// In the order of time. A duplicate's `duplicate_of` is only its original's id.
std::vector<PastTrial> ReadHistory(const Log& log, const std::string& task_id);

struct LoggedTask {
  std::string id;
  std::string workload;
  // As its latest run named it.
  std::string device;
  std::string fingerprint;
  int threads = 1;
  std::string isa;
  std::string cache;
  int generator = 0;
  // Some search of it stopped gaining, or tried the whole space.
  bool has_converged = false;
};

// Those in which nothing has worked too.
std::vector<LoggedTask> ReadTasks(const Log& log);

}  // namespace tiletune
