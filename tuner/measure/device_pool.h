// Like devices that share their work. A job goes to whichever is free, and to another if that
// one is lost. All the decisions are made on the owner's thread, within Wait.
#pragma once

#include <deque>
#include <map>

#include "common/clock.h"
#include "tuner/measure/device_thread.h"

namespace tiletune {

struct PoolSettings {
  DeviceSettings unit;
  // How long to go on trying when every agent is lost.
  double reconnect_seconds = 20;
  // Hears of agents that go and come back.
  Notify notify = [](const std::string& /*text*/) {};
  // Hears again and again what units are waiting for, or "".
  Notify show_status = [](const std::string& /*text*/) {};
};

class DevicePool {
 public:
  using Finish = std::function<void(const BenchResult&)>;
  using Inbox = Mailbox<std::function<void()>>;

  // No lease is asked for before the first Wait, and all end with this object.
  DevicePool(std::vector<Member> members, PoolSettings settings);
  ~DevicePool();

  // The units that are neither lost nor held up, or 1.
  size_t Strength() const;
  // Whether a new job would start at once.
  bool HasRoom() const;
  void Add(BenchJob job, Finish finish);

  // Deals with one event, which may finish a job, or returns after a moment without one.
  // Throws JobError when every agent has been lost for too long, and heeds Ctrl-C.
  void Wait();

  // Adds the job, and waits for its end.
  BenchResult Run(BenchJob job);

  // What other threads post here is an event, which Wait runs.
  const std::shared_ptr<Inbox>& inbox() const { return inbox_; }

  // So far, while no unit could work.
  double seconds_held_up() const { return seconds_held_up_; }

 private:
  struct Assignment {
    BenchJob job;
    Finish finish;
    // By slot.
    std::map<size_t, int> losses;
    // The slot on which it met a device error.
    std::optional<size_t> failed_on;
  };

  // A unit, as the owner's thread knows it.
  struct Slot {
    std::string name;
    std::unique_ptr<DeviceThread> unit;
    bool is_ready = false;
    bool is_lost = false;
    // Why it is lost or held up, or "".
    std::string trouble;
    std::optional<Assignment> assignment;
  };

  void Start();
  void HandOut();
  void Handle(size_t index, const DeviceThread::Event& event);
  void Conclude(size_t slot, const BenchResult& result);
  void Lose(size_t index, const std::string& why);
  void Retire(size_t slot, const std::exception_ptr& error);
  size_t Working() const;
  bool HasAnother(size_t slot) const;
  std::string Status() const;

  std::vector<Member> members_;
  const PoolSettings settings_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  std::vector<Slot> slots_;
  size_t next_slot_ = 0;
  std::deque<Assignment> queue_;
  Stopwatch since_loss_;
  double seconds_held_up_ = 0;
};

}  // namespace tiletune
