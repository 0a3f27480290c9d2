#pragma once

#include "common/clock.h"
#include "tuner/cli/terminal.h"
#include "tuner/search/search.h"

namespace tiletune {

// On a terminal, one line that is rewritten in place and wiped at the end. Elsewhere, a plain line
// every few seconds.
class ProgressLine {
 public:
  explicit ProgressLine(std::string prefix) : prefix_(std::move(prefix)) {}

  void Update(const std::string& subject, const Progress& progress, double flops);

  void SetDetails(const std::string& details);

  // What the devices are waiting for, or "". On a terminal it gets a line of its own.
  void SetStatus(const std::string& status);

  // Until the next search.
  void Clear();

 private:
  void Show(bool is_urgent);

  const std::string prefix_;
  const bool is_live_ = IsTerminal();
  LiveLine line_;
  LiveLine status_line_;
  std::string details_;
  std::string status_;
  std::string shown_;
  std::optional<Stopwatch> since_shown_;
};

}  // namespace tiletune
