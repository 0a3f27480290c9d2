#include "tuner/measure/device_pool.h"

#include <algorithm>

#include "common/interrupt.h"
#include "common/overloaded.h"
#include "common/text.h"

namespace tiletune {
namespace {

// A job may be what takes a device down, and must not do so for ever. Only losses of one unit
// count together: many may have died at once, while they were idle.
constexpr int kMaxLosses = 3;

}  // namespace

DevicePool::DevicePool(std::vector<Member> members, PoolSettings settings)
    : members_(std::move(members)), settings_(std::move(settings)), slots_(members_.size()) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].name = members_[i].route.unit;
    slots_[i].is_lost = !members_[i].agent;
    if (slots_[i].is_lost) slots_[i].trouble = "cannot reach " + members_[i].route.name;
  }
}

// All are told first, so that they wind down together.
DevicePool::~DevicePool() {
  for (const Slot& slot : slots_) {
    if (slot.unit) slot.unit->Stop();
  }
}

size_t DevicePool::Strength() const { return std::max<size_t>(1, Working()); }

bool DevicePool::HasRoom() const {
  return std::ranges::count(slots_, true, &Slot::is_ready) > std::ssize(queue_);
}

void DevicePool::Add(BenchJob job, Finish finish) {
  queue_.push_back({std::move(job), std::move(finish)});
  HandOut();
}

void DevicePool::Wait() {
  Start();
  const Stopwatch waited;
  const bool is_held_up = Working() == 0;
  const std::optional<std::function<void()>> event = inbox_->Take();
  if (is_held_up) seconds_held_up_ += waited.Seconds();
  ThrowIfInterrupted();
  if (event) (*event)();
  HandOut();
  settings_.show_status(Status());
  if (std::ranges::all_of(slots_, &Slot::is_lost) &&
      since_loss_.Seconds() > settings_.reconnect_seconds) {
    settings_.notify(Status());
    throw JobError("lost {}; once {} back, the same command carries on",
                   slots_.size() == 1 ? members_[0].route.name
                                      : "every agent of " + settings_.unit.device.name,
                   slots_.size() == 1 ? "it is" : "one is");
  }
}

BenchResult DevicePool::Run(BenchJob job) {
  std::optional<BenchResult> result;
  Add(std::move(job), [&](const BenchResult& ended) { result = ended; });
  while (!result) Wait();
  return *result;
}

void DevicePool::Start() {
  if (slots_.front().unit) return;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const auto report = [this, i](DeviceThread::Event event) {
      inbox_->Post([this, i, event = std::move(event)] { Handle(i, event); });
    };
    slots_[i].unit = std::make_unique<DeviceThread>(
        Member{members_[i].route, std::move(members_[i].agent)}, settings_.unit, report);
  }
}

// In turns, so that where the compilers set the pace, no one device takes all the heat.
void DevicePool::HandOut() {
  for (size_t turn = 0, first = next_slot_; turn < slots_.size(); ++turn) {
    const size_t i = (first + turn) % slots_.size();
    Slot& slot = slots_[i];
    const auto next = std::ranges::find_if(queue_, [&](const Assignment& assignment) {
      return assignment.failed_on != i || !HasAnother(i);
    });
    if (!slot.is_ready || next == queue_.end()) continue;
    next_slot_ = i + 1;
    slot.is_ready = false;
    slot.assignment = std::move(*next);
    queue_.erase(next);
    slot.unit->Give(slot.assignment->job);
  }
}

void DevicePool::Handle(size_t index, const DeviceThread::Event& event) {
  Slot& slot = slots_[index];
  const auto be_present = [&](const std::string& trouble) {
    if (std::exchange(slot.is_lost, false))
      settings_.notify(members_[index].route.name + " is back");
    slot.trouble = trouble;
  };
  std::visit(Overloaded{[&](const DeviceThread::Ready& /*ready*/) {
                          be_present("");
                          slot.is_ready = true;
                        },
                        [&](const DeviceThread::Waiting& waiting) { be_present(waiting.why); },
                        [&](const BenchResult& result) { Conclude(index, result); },
                        [&](const DeviceThread::Lost& lost) {
                          if (lost.is_unsuitable && slot.is_lost) settings_.notify(lost.why);
                          Lose(index, lost.why);
                        },
                        [&](const DeviceThread::Broken& broken) { Retire(index, broken.error); }},
             event);
}

// A device error says little about the job, so it gets a second try, elsewhere if possible.
// Not so on a lone GPU, which a shader may have brought down and would again.
void DevicePool::Conclude(size_t slot, const BenchResult& result) {
  Assignment assignment = *std::exchange(slots_[slot].assignment, std::nullopt);
  const bool device_failed = result.failure && result.failure->fault == Fault::kDeviceError;
  if (device_failed && !assignment.failed_on && (HasAnother(slot) || !settings_.unit.device.gpu)) {
    assignment.failed_on = slot;
    queue_.push_front(std::move(assignment));
  } else {
    assignment.finish(result);
  }
}

void DevicePool::Lose(size_t index, const std::string& why) {
  Slot& slot = slots_[index];
  if (!std::exchange(slot.is_lost, true)) {
    since_loss_ = {};
    settings_.notify(why + (HasAnother(index) ? "; the others take over its work"
                                              : "; trying to reach it again"));
  }
  slot.trouble = why;
  std::optional<Assignment> assignment = std::exchange(slot.assignment, std::nullopt);
  if (!assignment) return;
  if (++assignment->losses[index] < kMaxLosses) {
    queue_.push_front(std::move(*assignment));
    return;
  }
  const std::string detail = fmt::format("{}, as on each of {} tries", why, kMaxLosses);
  assignment->finish({.failure = Failure{Fault::kDeviceError, detail}, .conditions = {slot.name}});
}

// What one agent refuses, as one with less memory may, the others may still do.
void DevicePool::Retire(size_t slot, const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const JobError& refusal) {
  if (!HasAnother(slot)) throw;
  Lose(slot, refusal.what());
}

size_t DevicePool::Working() const { return std::ranges::count(slots_, "", &Slot::trouble); }

bool DevicePool::HasAnother(size_t slot) const {
  return Working() > (slots_[slot].trouble.empty() ? 1U : 0U);
}

std::string DevicePool::Status() const {
  std::vector<std::string> troubles;
  for (const Slot& slot : slots_) {
    if (slot.trouble.empty()) continue;
    troubles.push_back(slot.is_lost || slots_.size() == 1 ? slot.trouble
                                                          : slot.name + " " + slot.trouble);
  }
  return Join(troubles, "; ");
}

}  // namespace tiletune
