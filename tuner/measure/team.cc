#include "tuner/measure/team.h"

#include <algorithm>

#include "common/interrupt.h"
#include "common/overloaded.h"
#include "common/text.h"

namespace tiletune {
namespace {

// An errand may be what takes a device down, and must not do so for ever. Only losses of one unit
// count together: many may have died at once, while they were idle.
constexpr int kMostLosses = 3;

}  // namespace

Team::Team(std::vector<Member> members, TeamSettings settings)
    : members_(std::move(members)), settings_(std::move(settings)), seats_(members_.size()) {
  for (size_t i = 0; i < seats_.size(); ++i) {
    seats_[i].name = members_[i].route.unit;
    seats_[i].is_lost = !members_[i].agent;
    if (seats_[i].is_lost) seats_[i].trouble = "cannot reach " + members_[i].route.name;
  }
}

// All are told first, so that they wind down together.
Team::~Team() {
  for (const Seat& seat : seats_) {
    if (seat.unit) seat.unit->Stop();
  }
}

size_t Team::Strength() const { return std::max<size_t>(1, Working()); }

bool Team::HasRoom() const {
  return std::ranges::count(seats_, true, &Seat::is_ready) > std::ssize(queue_);
}

void Team::Add(Errand errand, Finish finish) {
  queue_.push_back({std::move(errand), std::move(finish)});
  HandOut();
}

void Team::Wait() {
  Start();
  const Stopwatch waited;
  const bool is_held_up = Working() == 0;
  const std::optional<std::function<void()>> event = inbox_->Take();
  if (is_held_up) seconds_held_up_ += waited.Seconds();
  ThrowIfInterrupted();
  if (event) (*event)();
  HandOut();
  settings_.show_status(Status());
  if (std::ranges::all_of(seats_, &Seat::is_lost) &&
      since_loss_.Seconds() > settings_.reconnect_seconds) {
    settings_.notify(Status());
    throw JobError("lost {}; once {} back, the same command carries on",
                   seats_.size() == 1 ? members_[0].route.name
                                      : "every agent of " + settings_.unit.device.name,
                   seats_.size() == 1 ? "it is" : "one is");
  }
}

Verdict Team::Run(Errand errand) {
  std::optional<Verdict> result;
  Add(std::move(errand), [&](const Verdict& verdict) { result = verdict; });
  while (!result) Wait();
  return *result;
}

void Team::Start() {
  if (seats_.front().unit) return;
  for (size_t i = 0; i < seats_.size(); ++i) {
    const auto report = [this, i](Unit::Event event) {
      inbox_->Post([this, i, event = std::move(event)] { Handle(i, event); });
    };
    seats_[i].unit = std::make_unique<Unit>(Member{members_[i].route, std::move(members_[i].agent)},
                                            settings_.unit, report);
  }
}

// In turns, so that where the compilers set the pace, no one device takes all the heat.
void Team::HandOut() {
  for (size_t turn = 0, first = next_seat_; turn < seats_.size(); ++turn) {
    const size_t i = (first + turn) % seats_.size();
    Seat& seat = seats_[i];
    const auto next = std::ranges::find_if(queue_, [&](const Assignment& assignment) {
      return assignment.failed_on != i || !HasAnother(i);
    });
    if (!seat.is_ready || next == queue_.end()) continue;
    next_seat_ = i + 1;
    seat.is_ready = false;
    seat.assignment = std::move(*next);
    queue_.erase(next);
    seat.unit->Give(seat.assignment->errand);
  }
}

void Team::Handle(size_t index, const Unit::Event& event) {
  Seat& seat = seats_[index];
  const auto be_present = [&](const std::string& trouble) {
    if (std::exchange(seat.is_lost, false))
      settings_.notify(members_[index].route.name + " is back");
    seat.trouble = trouble;
  };
  std::visit(Overloaded{[&](const Unit::Ready& /*ready*/) {
                          be_present("");
                          seat.is_ready = true;
                        },
                        [&](const Unit::Waiting& waiting) { be_present(waiting.why); },
                        [&](const Verdict& verdict) { Conclude(index, verdict); },
                        [&](const Unit::Lost& lost) { Lose(index, lost.why); },
                        [&](const Unit::Broken& broken) { Retire(index, broken.error); }},
             event);
}

// A device error says little about the errand, so it gets a second try, elsewhere if possible.
// Not so on a lone GPU, which a shader may have brought down and would again.
void Team::Conclude(size_t seat, const Verdict& verdict) {
  Assignment assignment = *std::exchange(seats_[seat].assignment, std::nullopt);
  const bool device_failed = verdict.failure && verdict.failure->fault == Fault::kDeviceError;
  if (device_failed && !assignment.failed_on && (HasAnother(seat) || !settings_.unit.device.gpu)) {
    assignment.failed_on = seat;
    queue_.push_front(std::move(assignment));
  } else {
    assignment.finish(verdict);
  }
}

void Team::Lose(size_t index, const std::string& why) {
  Seat& seat = seats_[index];
  if (!std::exchange(seat.is_lost, true)) {
    since_loss_ = {};
    settings_.notify(why + (HasAnother(index) ? "; the others take over its work"
                                              : "; trying to reach it again"));
  }
  seat.trouble = why;
  std::optional<Assignment> assignment = std::exchange(seat.assignment, std::nullopt);
  if (!assignment) return;
  if (++assignment->losses[index] < kMostLosses) {
    queue_.push_front(std::move(*assignment));
    return;
  }
  const std::string detail = fmt::format("{}, as on each of {} tries", why, kMostLosses);
  assignment->finish({.failure = Failure{Fault::kDeviceError, detail}, .conditions = {seat.name}});
}

// What one agent refuses, as one with less memory may, the others may still do.
void Team::Retire(size_t seat, const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const JobError& refusal) {
  if (!HasAnother(seat)) throw;
  Lose(seat, refusal.what());
}

size_t Team::Working() const { return std::ranges::count(seats_, "", &Seat::trouble); }

bool Team::HasAnother(size_t seat) const {
  return Working() > (seats_[seat].trouble.empty() ? 1U : 0U);
}

std::string Team::Status() const {
  std::vector<std::string> troubles;
  for (const Seat& seat : seats_) {
    if (seat.trouble.empty()) continue;
    troubles.push_back(seat.is_lost || seats_.size() == 1 ? seat.trouble
                                                          : seat.name + " " + seat.trouble);
  }
  return Join(troubles, "; ");
}

}  // namespace tiletune
