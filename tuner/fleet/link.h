// The ways to an agent.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/error.h"
#include "common/files.h"
#include "tuner/fleet/endpoint.h"

namespace tiletune {

// The agent is not there, or no longer, but may come back.
class AgentLost : public JobError {
  using JobError::JobError;
};

// An open way. Whatever it has started or forwarded ends with it.
struct Link {
  virtual ~Link() = default;

  // Why the agent gave no first answer, if the link knows better than gRPC.
  virtual std::string ExplainSilence() { return ""; }

  // A socket that needs no securing, or else an endpoint to dial.
  Descriptor socket;
  Endpoint endpoint;
  // Where these are known without asking the agent.
  std::string no_gpu_reason;
  bool is_to_android = false;
  // Whether other clients may use the same agent, as they cannot one that the link has started.
  bool is_shared = false;
};

// A way that can be opened again and again.
struct Route {
  // The physical device in the log: "10.0.0.7:7070", "adb://SERIAL".
  std::string unit;
  // In messages: "the agent at 10.0.0.7:7070".
  std::string name;
  // Throws AgentLost, or another error where trying again is of no use.
  std::function<std::unique_ptr<Link>()> open;
};

// Tells the user something, from any thread.
using Notify = std::function<void(const std::string&)>;

}  // namespace tiletune
