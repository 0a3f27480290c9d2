#include "tuner/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "common/error.h"
#include "common/text.h"
#include "tuner/cli/output.h"

namespace tiletune {
namespace {

constexpr std::string_view kWipeLine = "\r\x1b[K";

bool IsTerminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

}  // namespace

ProgressLine::ProgressLine(std::string prefix, double flops)
    : prefix_(std::move(prefix)), flops_(flops), is_live_(IsTerminal()) {}

ProgressLine::~ProgressLine() {
  if (is_live_) std::fwrite(kWipeLine.data(), 1, kWipeLine.size(), stderr);
}

void ProgressLine::Update(const Progress& p) {
  const bool is_due = !since_print_ || since_print_->Seconds() >= (is_live_ ? 0.1 : 2);
  if (!is_due && !(is_live_ && p.in_finals)) return;
  since_print_.emplace();

  std::string text = prefix_ + Count(p.trials, "trial");
  if (p.failures > 0) text += fmt::format(", {} failed", p.failures);
  if (p.best_seconds) {
    text += fmt::format(", best {} ({} GFLOP/s)", FormatSeconds(*p.best_seconds),
                        FormatGflops(flops_ / *p.best_seconds / 1e9));
  }
  if (p.in_finals) {
    text += ", finals";
  } else if (p.seconds_left) {
    text += fmt::format(", about {:.0f} s left", std::ceil(*p.seconds_left));
  }
  is_live_ ? fmt::print(stderr, "{}{}", kWipeLine, text.substr(0, TerminalWidth() - 1))
           : Note(text);
}

}  // namespace tiletune
