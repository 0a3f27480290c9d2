#include "tuner/cli/console.h"

#include "common/text.h"
#include "tuner/api/tune.h"

namespace tiletune::cli {

void Console::OnSearch(const std::string& device, const api::SearchStatus& status) {
  const std::scoped_lock lock(mutex_);
  lines_[device].details =
      (status.takes_turns ? Spell(status.task.workload) + ": " : "") + api::Describe(status);
  Show(device, is_live_ && status.progress.in_finals);
}

// Where it is not a terminal, a short compile says nothing.
void Console::OnCompiled(int64_t kernels, int64_t of) {
  const std::scoped_lock lock(mutex_);
  Line& line = lines_[""];
  line.details = fmt::format("compiled {} of {}", kernels, Count(of, "kernel"));
  if (is_live_ || line.since_start.Seconds() > 2) Show("", false);
}

void Console::OnWaiting(const std::string& device, const std::string& why) {
  const std::scoped_lock lock(mutex_);
  Line& line = lines_[device];
  if (why.empty() && line.waiting.empty()) return;
  const bool is_news = std::exchange(line.waiting, why).empty();
  Show(device, is_news || (is_live_ && why.empty()));
}

void Console::OnIdle(const std::string& device) {
  const std::scoped_lock lock(mutex_);
  lines_.erase(device);
}

void Console::Show(const std::string& device, bool is_urgent) {
  Line& line = lines_[device];
  const std::string text =
      line.details + (line.details.empty() || line.waiting.empty() ? "" : "; ") + line.waiting;
  const bool is_due = !line.since_shown || line.since_shown->Seconds() >= (is_live_ ? 0.1 : 2);
  if (text == line.shown || !(is_due || is_urgent)) return;
  line.shown = text;
  line.since_shown.emplace();
  const std::string prefix = device.empty() ? "  " : fmt::format("  {}: ", device);
  if (is_live_) {
    line.details_line.Set(line.details.empty() ? "" : prefix + line.details);
    line.waiting_line.Set(line.waiting.empty() ? "" : prefix + line.waiting);
  } else if (!text.empty()) {
    Note(prefix + text);
  }
}

}  // namespace tiletune::cli
