// One physical device of a team, and the thread that looks after its agent: it connects and
// reconnects, waits for its turn, and runs the errands that it is given.
#pragma once

#include <atomic>
#include <exception>
#include <thread>
#include <variant>

#include "common/mailbox.h"
#include "tuner/measure/test_bench.h"

namespace tiletune {

// What it takes to run jobs for one search.
struct UnitSettings {
  DeviceRequest request;
  // An agent that is reached late, or again, must offer a device like this one.
  Device device;
  RestRules rest;
};

// A route, and its agent if that has answered.
struct Member {
  Route route;
  std::optional<Agent> agent;
};

struct Errand {
  std::shared_ptr<const Exam> exam;
  // Called on a unit's thread, and again on another's if that one is lost.
  std::function<Verdict(TestBench&)> run;
};

class Unit {
 public:
  // It wants an errand.
  struct Ready {};
  // It is held up, for that reason.
  struct Waiting {
    std::string why;
  };
  // It has dropped its errand, if it had one, and tries to reconnect.
  struct Lost {
    std::string why;
  };
  // Something that no retry would mend. The thread has ended.
  struct Broken {
    std::exception_ptr error;
  };
  using Event = std::variant<Ready, Waiting, Verdict, Lost, Broken>;

  // `report` is called on the unit's thread.
  Unit(Member member, const UnitSettings& settings, std::function<void(Event)> report);
  ~Unit() { Stop(); }

  // Only after Ready.
  void Give(Errand errand) { errands_.Post(std::move(errand)); }

  // Does not wait for the thread, which gives up the lease as it ends.
  void Stop();

 private:
  void Live();
  Device Reach();
  [[noreturn]] void Serve(const Device& device);

  Member member_;
  const UnitSettings& settings_;
  const std::function<void(Event)> report_;
  Mailbox<Errand> errands_;
  std::atomic<bool> is_stopping_ = false;
  std::jthread thread_{[this] { Live(); }};
};

}  // namespace tiletune
