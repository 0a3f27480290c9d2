// One physical device of a pool, and the thread that looks after its agent: it connects and
// reconnects, waits for its turn, and runs the jobs that it is given.
#pragma once

#include <atomic>
#include <exception>
#include <thread>
#include <variant>

#include "common/mailbox.h"
#include "tuner/measure/test_bench.h"

namespace tiletune {

// What it takes to run jobs for one search.
struct DeviceSettings {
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

struct BenchJob {
  std::shared_ptr<const TestVectors> test_vectors;
  // Called on a unit's thread, and again on another's if that one is lost.
  std::function<BenchResult(TestBench&)> run;
};

class DeviceThread {
 public:
  // It wants a job.
  struct Ready {};
  // It is held up, for that reason.
  struct Waiting {
    std::string why;
  };
  // It has dropped its job, if it had one, and tries to reconnect.
  struct Lost {
    std::string why;
    // It answers, but as another kind of device.
    bool is_unsuitable = false;
  };
  // Something that no retry would mend. The thread has ended.
  struct Broken {
    std::exception_ptr error;
  };
  using Event = std::variant<Ready, Waiting, BenchResult, Lost, Broken>;

  // `report` is called on the unit's thread.
  DeviceThread(Member member, const DeviceSettings& settings, std::function<void(Event)> report);
  ~DeviceThread() { Stop(); }

  // Only after Ready.
  void Give(BenchJob job) { jobs_.Post(std::move(job)); }

  // Does not wait for the thread, which gives up the lease as it ends.
  void Stop();

 private:
  void Live();
  Device Reach();
  [[noreturn]] void Serve(const Device& device);

  Member member_;
  const DeviceSettings& settings_;
  const std::function<void(Event)> report_;
  Mailbox<BenchJob> jobs_;
  std::atomic<bool> is_stopping_ = false;
  std::jthread thread_{[this] { Live(); }};
};

}  // namespace tiletune
