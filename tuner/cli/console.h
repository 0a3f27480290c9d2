// What a job says while it runs, on standard error.
#pragma once

#include "common/clock.h"
#include "common/files.h"
#include "tuner/api/context.h"
#include "tuner/cli/output.h"
#include "tuner/cli/terminal.h"

namespace tiletune::cli {

// Progress is, on a terminal, a line for each device that is rewritten in place and wiped at the
// end. Elsewhere it is a plain line every few seconds.
class Console : public api::Observer {
 public:
  // With the programs that lie beside this one.
  const api::Context& context() const { return context_; }

  void OnNote(const std::string& text) override { Note(text); }
  void OnWarning(const std::string& text) override { Warn(text); }
  void OnFailure(const std::string& text) override { Note("tiletune: " + text); }
  void OnSearch(const std::string& device, const api::SearchStatus& status) override;
  void OnCompiled(int64_t kernels, int64_t of) override;
  void OnWaiting(const std::string& device, const std::string& why) override;
  void OnIdle(const std::string& device) override;

 private:
  struct Line {
    LiveLine details_line;
    LiveLine waiting_line;
    std::string details;
    std::string waiting;
    std::string shown;
    Stopwatch since_start;
    std::optional<Stopwatch> since_shown;
  };

  void Show(const std::string& device, bool is_urgent);

  const api::Context context_{SiblingProgram(""), *this};
  const bool is_live_ = IsTerminal();
  std::mutex mutex_;
  std::map<std::string, Line> lines_;
};

}  // namespace tiletune::cli
