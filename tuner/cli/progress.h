#pragma once

#include "common/clock.h"
#include "tuner/search/search.h"

namespace tiletune {

// On a terminal, one line that is rewritten in place and wiped at the end. Elsewhere, a plain line
// every few seconds.
class ProgressLine {
 public:
  ProgressLine(std::string prefix, double flops);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void Update(const Progress& progress);

 private:
  std::string prefix_;
  double flops_;
  bool is_live_;
  std::optional<Stopwatch> since_print_;
};

}  // namespace tiletune
