// An agent as the tuner uses it. A local one is reached by the same calls as a remote one.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/job.h"
#include "tuner/fleet/device.h"
#include "tuner/fleet/link.h"

namespace tiletune {

class Connection;

// By hash.
using Blobs = std::map<std::string, std::string>;
// The same for those that are too large to copy, such as a model's weights.
using BlobViews = std::map<std::string, std::string_view>;

// Where a job ran, and in what state it left the device.
struct Conditions {
  std::string unit;
  std::optional<int64_t> clock_khz;
  std::optional<double> celsius;
  // It began to throttle during the job.
  bool was_throttled = false;
};

// When a device rests.
struct RestRules {
  double cool_seconds = 60;
  int least_battery_percent = 15;
};

// Everything here throws AgentLost, or JobError when the agent refuses, and heeds Ctrl-C.
class Agent {
 public:
  explicit Agent(const Route& route);
  Agent(Agent&&) noexcept;
  ~Agent();

  const DeviceFacts& facts() const { return facts_; }
  uint64_t worker_memory_bytes() const { return worker_memory_bytes_; }
  uint64_t blob_cache_bytes() const { return blob_cache_bytes_; }

  // Throws InputError if the agent is too old.
  void CheckCanRun(const Program& program) const;
  bool CanRunCustomKernels() const;

  bool hides_battery() const { return hides_battery_; }
  // The same by whichever route it is reached.
  const std::string& instance_id() const { return instance_id_; }
  // Whether its cores are also the tuner's.
  bool is_on_this_machine() const { return is_on_this_machine_; }
  // Whether other clients may give it work.
  bool is_shared() const;

  // Adds them to the facts. Only this makes the agent start a graphics driver.
  void AskForGpus();

  // Joins the queue for its lease, which is then ours for as long as this object lasts. Returns
  // once it is our turn and the device is fit to be timed; until then, `on_wait` hears why not.
  void AwaitTurn(const Device& device, RestRules rules, const Notify& on_wait);

  // In place of that, for work that is not timed: each job then runs when nobody holds the lease.
  void GoWithoutLease(const Notify& on_wait) { last_turn_ = {.on_wait = on_wait}; }

  // Sends whichever of the job's blobs the agent lacks. If the device began to throttle during a
  // timing, that is taken once more, when it has cooled as AwaitTurn last asked.
  Report Run(const Job& job, const Blobs& blobs, const BlobViews& views = {});

  // Of the last job.
  const Conditions& conditions() const { return conditions_; }

 private:
  struct Turn {
    std::vector<int> cores;
    bool uses_gpu = false;
    RestRules rules;
    Notify on_wait;
  };

  void Await(const Turn& turn);
  Report RunOnce(const Job& job, const Blobs& blobs, const BlobViews& views);

  std::unique_ptr<Connection> connection_;
  DeviceFacts facts_;
  uint32_t protocol_ = 0;
  uint64_t worker_memory_bytes_ = 0;
  uint64_t blob_cache_bytes_ = 0;
  std::string instance_id_;
  bool is_on_this_machine_ = false;
  bool hides_battery_ = false;
  double lease_seconds_ = 0;
  std::string lease_id_;
  std::optional<Turn> last_turn_;
  Conditions conditions_;
};

}  // namespace tiletune
