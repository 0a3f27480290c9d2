// Like devices that share their work. An errand goes to whichever is free, and to another if that
// one is lost. All the decisions are made on the owner's thread, within Wait.
#pragma once

#include <deque>
#include <map>

#include "common/clock.h"
#include "tuner/measure/unit.h"

namespace tiletune {

struct TeamSettings {
  UnitSettings unit;
  // How long to go on trying when every agent is lost.
  double reconnect_seconds = 20;
  // Hears of agents that go and come back.
  Notify notify = [](const std::string& /*text*/) {};
  // Hears again and again what units are waiting for, or "".
  Notify show_status = [](const std::string& /*text*/) {};
};

class Team {
 public:
  using Finish = std::function<void(const Verdict&)>;
  using Inbox = Mailbox<std::function<void()>>;

  // No lease is asked for before the first Wait, and all end with this object.
  Team(std::vector<Member> members, TeamSettings settings);
  ~Team();

  // The units that are neither lost nor held up, or 1.
  size_t Strength() const;
  // Whether a new errand would start at once.
  bool HasRoom() const;
  void Add(Errand errand, Finish finish);

  // Deals with one event, which may finish an errand, or returns after a moment without one.
  // Throws JobError when every agent has been lost for too long, and heeds Ctrl-C.
  void Wait();

  // Adds the errand, and waits for its end.
  Verdict Run(Errand errand);

  // What other threads post here is an event, which Wait runs.
  const std::shared_ptr<Inbox>& inbox() const { return inbox_; }

  // So far, while no unit could work.
  double seconds_held_up() const { return seconds_held_up_; }

 private:
  struct Assignment {
    Errand errand;
    Finish finish;
    // By seat.
    std::map<size_t, int> losses;
    // The seat on which it met a device error.
    std::optional<size_t> failed_on;
  };

  // A unit, as the owner's thread knows it.
  struct Seat {
    std::string name;
    std::unique_ptr<Unit> unit;
    bool is_ready = false;
    bool is_lost = false;
    // Why it is lost or held up, or "".
    std::string trouble;
    std::optional<Assignment> assignment;
  };

  void Start();
  void HandOut();
  void Handle(size_t index, const Unit::Event& event);
  void Conclude(size_t seat, const Verdict& verdict);
  void Lose(size_t index, const std::string& why);
  void Retire(size_t seat, const std::exception_ptr& error);
  size_t Working() const;
  bool HasAnother(size_t seat) const;
  std::string Status() const;

  std::vector<Member> members_;
  const TeamSettings settings_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  std::vector<Seat> seats_;
  size_t next_seat_ = 0;
  std::deque<Assignment> queue_;
  Stopwatch since_loss_;
  double seconds_held_up_ = 0;
};

}  // namespace tiletune
