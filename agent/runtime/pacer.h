// A GPU's watchdog resets it when one submission runs too long, yet every submission costs a round
// trip. Nothing tells a GPU's speed ahead, so the pacer starts with one workgroup, and from then on
// fills each submission to a limit by what the earlier ones took.
//
// A time is shared among the steps in a submission, which is too rough for a user's tight limit.
// Then each step first runs alone, and is never afterwards thought faster than it was there.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace tiletune {

// Some items of one pass of one step. Each pass must wait for the one before it.
struct Dispatch {
  size_t step = 0;
  uint32_t pass = 0;
  uint32_t first_item = 0;
  uint32_t items = 0;
};

class Pacer {
 public:
  // Well short of the half second that the strictest drivers allow.
  static constexpr double kSubmissionSeconds = 0.05;

  struct Step {
    uint32_t items = 1;
    uint32_t passes = 1;
  };

  // Runs the dispatches, and returns the seconds that it waited.
  using Submit = std::function<double(std::span<const Dispatch>)>;

  // `limit_seconds` is one that the user has set, or 0.
  Pacer(std::vector<Step> steps, uint32_t max_items_in_dispatch, double limit_seconds = 0);

  void SetItems(size_t step, uint32_t items) { steps_[step].items = items; }

  // All the steps in order, that many times.
  void Run(int64_t calls, const Submit& submit);

 private:
  double Allowance(size_t step) const;
  void NoteLoneRun(const Dispatch& dispatch, double seconds);
  void Deal(size_t step, uint32_t pass, const Submit& submit);
  void Flush(const Submit& submit);

  std::vector<Step> steps_;
  uint32_t max_items_;
  double aim_seconds_;
  // By step: the time that an item adds, and the briefest submission that had any.
  std::vector<double> item_seconds_;
  std::vector<std::optional<double>> briefest_;
  // By step: the least time that an item may be thought to add. Empty while it must run alone.
  std::vector<std::optional<double>> floors_;
  // The briefest of all, which is taken for a round trip.
  double trip_seconds_ = HUGE_VAL;
  std::vector<Dispatch> pending_;
  double pending_seconds_ = 0;
};

}  // namespace tiletune
