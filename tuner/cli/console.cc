#include "tuner/cli/console.h"

#include <cmath>

#include "common/text.h"

namespace tiletune::cli {

void Console::OnSearch(const std::string& device, const api::SearchStatus& status) {
  const auto& [task, p, takes_turns] = status;
  std::string details = (takes_turns ? Spell(task.workload) + ": " : "") + Count(p.trials, "trial");
  if (p.failures > 0) details += fmt::format(", {} failed", p.failures);
  if (p.best_seconds) {
    details += fmt::format(", best {} ({} GFLOP/s)", FormatSeconds(*p.best_seconds),
                           FormatGflops(task.workload->Flops() / *p.best_seconds / 1e9));
  }
  if (p.in_finals) {
    details += ", finals";
  } else if (p.seconds_left) {
    details += fmt::format(", about {:.0f} s left", std::ceil(*p.seconds_left));
  }
  const std::scoped_lock lock(mutex_);
  lines_[device].details = details;
  Show(device, is_live_ && p.in_finals);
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
