#include "tuner/search/feeder.h"

#include <algorithm>

#include "common/interrupt.h"

namespace tiletune {
namespace {

// Failures in a row that end a search in which nothing has worked, and one in which something has.
constexpr int64_t kHopelessFromTheStart = 12;
constexpr int64_t kHopeless = 120;

}  // namespace

Feeder::Feeder(const Search& search, Evaluator& evaluator, std::span<const Trial> earlier)
    : search_(search),
      evaluator_(evaluator),
      strategy_(MakeStrategy(search.settings.strategy, search.space, search.settings.seed)),
      earlier_(std::ssize(earlier)) {
  for (const Trial& trial : earlier) {
    tried_.insert(trial.config);
    Learn(trial);
  }
}

bool Feeder::Feed() {
  ThrowIfInterrupted();
  while (!ending_ && evaluator_.Room() > 0) {
    if (IsSpent()) {
      Stop(std::ssize(tried_) == earlier_ ? Ending::kNothingToDo : Ending::kBudgetSpent);
    } else if (const std::optional<Point> point = Propose()) {
      const std::string config = Spell(search_.space.At(*point));
      tried_.insert(config);
      evaluator_.Submit(config);
    } else {
      Stop(Ending::kSpaceExhausted);
    }
  }
  return evaluator_.InFlight() > 0;
}

void Feeder::Observe(const Trial& trial) {
  Learn(trial);
  ++done_;
  failures_in_a_row_ = std::holds_alternative<Failure>(trial.cost) ? failures_in_a_row_ + 1 : 0;
  if (failures_in_a_row_ >= (failures_ == earlier_ + done_ ? kHopelessFromTheStart : kHopeless)) {
    Stop(Ending::kHopeless);
  }
}

Progress Feeder::progress() const {
  Progress progress{.trials = earlier_ + done_, .failures = failures_};
  const Budget& budget = search_.budget;
  if (budget.seconds) progress.seconds_left = std::max(0.0, *budget.seconds - Seconds());
  if (budget.trials) {
    const double left = SecondsFor(*budget.trials - progress.trials);
    progress.seconds_left = std::min(progress.seconds_left.value_or(left), left);
  }
  return progress;
}

double Feeder::SecondsFor(int64_t trials) const {
  return Seconds() * static_cast<double>(std::max<int64_t>(trials, 0)) /
         static_cast<double>(std::max<int64_t>(done_, 1));
}

// Waiting for a turn, or for a device to cool, is not searching.
double Feeder::Seconds() const { return clock_.Seconds() - evaluator_.SecondsHeldUp(); }

// However short the time, one trial is made.
bool Feeder::IsSpent() const {
  const Budget& budget = search_.budget;
  return (budget.trials && std::ssize(tried_) >= *budget.trials) ||
         (budget.seconds && Seconds() >= *budget.seconds && std::ssize(tried_) > earlier_);
}

std::optional<Point> Feeder::Propose() {
  const auto is_fresh = [&](const Point& point) {
    const Config config = search_.space.At(point);
    return search_.space.Violation(config) == nullptr && !tried_.contains(Spell(config));
  };
  const Point& default_point = search_.space.landmarks.front();
  return is_fresh(default_point) ? default_point : strategy_->Propose(is_fresh);
}

void Feeder::Learn(const Trial& trial) {
  const auto* cost = std::get_if<double>(&trial.cost);
  if (cost == nullptr) {
    ++failures_;
    return;
  }
  const Config config = ParseConfig(trial.config);
  const Point point = search_.space.Nearest(config);
  if (search_.space.At(point) == config) strategy_->Observe(point, *cost);
}

}  // namespace tiletune
