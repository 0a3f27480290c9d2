#include "tuner/cli/progress.h"

#include <cmath>

#include "common/error.h"
#include "common/text.h"
#include "tuner/cli/output.h"

namespace tiletune {

void ProgressLine::Update(const std::string& subject, const Progress& p, double flops) {
  details_ = subject + Count(p.trials, "trial");
  if (p.failures > 0) details_ += fmt::format(", {} failed", p.failures);
  if (p.best_seconds) {
    details_ += fmt::format(", best {} ({} GFLOP/s)", FormatSeconds(*p.best_seconds),
                            FormatGflops(flops / *p.best_seconds / 1e9));
  }
  if (p.in_finals) {
    details_ += ", finals";
  } else if (p.seconds_left) {
    details_ += fmt::format(", about {:.0f} s left", std::ceil(*p.seconds_left));
  }
  Show(is_live_ && p.in_finals);
}

void ProgressLine::SetDetails(const std::string& details) {
  details_ = details;
  Show(false);
}

void ProgressLine::SetStatus(const std::string& status) {
  if (status.empty() && status_.empty()) return;
  const bool is_news = std::exchange(status_, status).empty();
  Show(is_news || (is_live_ && status.empty()));
}

void ProgressLine::Clear() {
  line_.Set("");
  status_line_.Set("");
  details_ = status_ = shown_ = "";
  since_shown_.reset();
}

void ProgressLine::Show(bool is_urgent) {
  const std::string text = details_ + (details_.empty() || status_.empty() ? "" : "; ") + status_;
  const bool is_due = !since_shown_ || since_shown_->Seconds() >= (is_live_ ? 0.1 : 2);
  if (text == shown_ || !(is_due || is_urgent)) return;
  shown_ = text;
  since_shown_.emplace();
  if (is_live_) {
    line_.Set(details_.empty() ? "" : prefix_ + details_);
    status_line_.Set(status_.empty() ? "" : prefix_ + status_);
  } else if (!text.empty()) {
    Note(prefix_ + text);
  }
}

}  // namespace tiletune
