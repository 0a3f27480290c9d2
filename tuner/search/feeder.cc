#include "tuner/search/feeder.h"

#include <algorithm>

#include "common/clock.h"
#include "common/interrupt.h"
#include "tuner/search/sweep.h"

namespace tiletune {
namespace {

// Failures in a row that end a search in which nothing has worked, and one in which something has.
constexpr int64_t kHopelessFromTheStart = 12;
constexpr int64_t kHopeless = 120;

}  // namespace

Feeder::Feeder(const Search& search, std::unique_ptr<Strategy> strategy,
               std::span<const Trial> earlier)
    : search_(search), strategy_(std::move(strategy)), earlier_(std::ssize(earlier)) {
  for (const Trial& trial : earlier) {
    tried_.insert(trial.config);
    Learn(trial);
  }
}

void Feeder::Feed(Evaluator& evaluator, Budget slice, const std::function<void()>& take) {
  const int64_t trials_before = std::ssize(tried_);
  const double seconds_before = seconds_;
  const double held_up_before = evaluator.SecondsHeldUp();
  for (const Stopwatch clock;; take()) {
    ThrowIfInterrupted();
    seconds_ = seconds_before + clock.Seconds() - (evaluator.SecondsHeldUp() - held_up_before);
    while (!ending_ && evaluator.Room() > 0) {
      // However short the time, one trial is made.
      if (IsSpent(search_.budget, 0, 0, std::ssize(tried_) > earlier_)) {
        Stop(std::ssize(tried_) == earlier_ ? Ending::kNothingToDo : Ending::kBudgetSpent);
      } else if (IsSpent(slice, trials_before, seconds_before,
                         std::ssize(tried_) > trials_before)) {
        break;
      } else if (const std::optional<Point> point = Propose()) {
        const std::string config = Spell(search_.space.At(*point));
        tried_.insert(config);
        evaluator.Submit(config);
      } else {
        Stop(search_.space.Product() <= kMaxSwept ? Ending::kSpaceExhausted : Ending::kNoneFound);
      }
    }
    if (evaluator.InFlight() == 0) return;
  }
}

void Feeder::Observe(const Trial& trial) {
  Learn(trial);
  ++done_;
  failures_in_a_row_ = std::holds_alternative<Failure>(trial.cost) ? failures_in_a_row_ + 1 : 0;
  if (failures_in_a_row_ >= (failures_ == earlier_ + done_ ? kHopelessFromTheStart : kHopeless)) {
    Stop(Ending::kHopeless);
  }
}

void Feeder::Resume(const Trial& trial) {
  Learn(trial);
  ending_.reset();
}

Progress Feeder::progress() const {
  Progress progress{.trials = earlier_ + done_, .failures = failures_};
  const Budget& budget = search_.budget;
  if (budget.seconds) progress.seconds_left = std::max(0.0, *budget.seconds - seconds_);
  if (budget.trials) {
    const double left = SecondsFor(*budget.trials - progress.trials);
    progress.seconds_left = std::min(progress.seconds_left.value_or(left), left);
  }
  return progress;
}

double Feeder::SecondsFor(int64_t trials) const {
  return seconds_ * static_cast<double>(std::max<int64_t>(trials, 0)) /
         static_cast<double>(std::max<int64_t>(done_, 1));
}

bool Feeder::IsSpent(Budget budget, int64_t trials_before, double seconds_before,
                     bool has_begun) const {
  return (budget.trials && std::ssize(tried_) - trials_before >= *budget.trials) ||
         (budget.seconds && seconds_ - seconds_before >= *budget.seconds && has_begun);
}

std::optional<Point> Feeder::Propose() {
  const auto is_fresh = [&](const Point& point) {
    const Config config = search_.space.At(point);
    return search_.space.Violation(config) == nullptr && !tried_.contains(Spell(config));
  };
  const Point& default_point = search_.space.seeds.front();
  return is_fresh(default_point) ? default_point : strategy_->Propose(is_fresh);
}

void Feeder::Learn(const Trial& trial) {
  const auto* cost = std::get_if<double>(&trial.cost);
  if (cost == nullptr) ++failures_;
  const Config config = ParseConfig(trial.config);
  const Point point = search_.space.Nearest(config);
  if (search_.space.At(point) != config || !search_.space.Admits(point)) return;
  cost != nullptr ? strategy_->Observe(point, *cost) : strategy_->ObserveFailure(point);
}

}  // namespace tiletune
