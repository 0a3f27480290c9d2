#include "agent/runtime/pacer.h"

#include <algorithm>
#include <set>
#include <utility>

namespace tiletune {
namespace {

// One time is shared among all the steps in a submission, so an estimate falls only by degrees.
constexpr double kFastestGrowth = 4;
constexpr size_t kMaxDispatches = 1024;

// Times vary from call to call, so only this share of a user's limit is filled.
constexpr double kHeadroom = 0.7;

}  // namespace

Pacer::Pacer(std::vector<Step> steps, uint32_t max_items_in_dispatch, double limit_seconds)
    : steps_(std::move(steps)),
      max_items_(max_items_in_dispatch),
      aim_seconds_(limit_seconds > 0 ? std::min(kHeadroom * limit_seconds, kSubmissionSeconds)
                                     : kSubmissionSeconds),
      item_seconds_(steps_.size(), aim_seconds_),
      briefest_(steps_.size()),
      floors_(steps_.size(), limit_seconds > 0 ? std::nullopt : std::optional(0.0)) {}

void Pacer::Run(int64_t calls, const Submit& submit) {
  for (int64_t call = 0; call < calls; ++call) {
    for (size_t step = 0; step < steps_.size(); ++step) {
      for (uint32_t pass = 0; pass < steps_[step].passes; ++pass) Deal(step, pass, submit);
    }
  }
  if (!pending_.empty()) Flush(submit);
}

// Where one item nearly fills a submission, only a longer one shows that many run side by side.
double Pacer::Allowance(size_t step) const {
  return std::max(aim_seconds_, 2 * briefest_[step].value_or(0));
}

void Pacer::Deal(size_t step, uint32_t pass, const Submit& submit) {
  for (uint32_t first = 0; first < steps_[step].items;) {
    const double wanted = std::min(steps_[step].items - first, max_items_);
    const auto room = [&] { return (Allowance(step) - pending_seconds_) / item_seconds_[step]; };
    // A pass that is cut in two leaves the GPU idle in between, so it starts afresh instead.
    const bool is_full = room() < wanted || pending_.size() == kMaxDispatches;
    if (!pending_.empty() && (is_full || !floors_[step])) Flush(submit);
    const auto items = static_cast<uint32_t>(std::clamp(std::round(room()), 1.0, wanted));
    pending_.push_back({step, pass, first, items});
    pending_seconds_ += items * item_seconds_[step];
    first += items;
    if (!floors_[step]) Flush(submit);
  }
}

void Pacer::Flush(const Submit& submit) {
  const std::vector<Dispatch> dispatches = std::exchange(pending_, {});
  const double expected = std::exchange(pending_seconds_, 0);
  const double seconds = submit(dispatches);
  const double correction = std::max(seconds / expected, 1 / kFastestGrowth);
  trip_seconds_ = std::min(trip_seconds_, seconds);
  if (dispatches.size() == 1) NoteLoneRun(dispatches[0], seconds);
  std::set<size_t> steps;
  for (const Dispatch& dispatch : dispatches) steps.insert(dispatch.step);
  for (const size_t step : steps) {
    briefest_[step] = std::min(briefest_[step].value_or(seconds), seconds);
    // A pass's last few items fill the GPU badly, and say nothing against the estimate.
    if (correction < 1 || seconds > Allowance(step)) item_seconds_[step] *= correction;
    item_seconds_[step] = std::max(item_seconds_[step], floors_[step].value_or(0));
  }
}

// It tells once it is a whole pass, or as much of one as fills a submission. The very first may
// include a driver's compiling.
void Pacer::NoteLoneRun(const Dispatch& dispatch, double seconds) {
  std::optional<double>& floor = floors_[dispatch.step];
  const double each = (seconds - trip_seconds_) / dispatch.items;
  const bool tells = briefest_[dispatch.step] && (dispatch.items == steps_[dispatch.step].items ||
                                                  seconds > Allowance(dispatch.step) / 2);
  if (tells) floor = std::min(floor.value_or(each), each);
}

}  // namespace tiletune
