// The calls of agent.proto over one link, with their failures put into words.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "proto/agent.grpc.pb.h"
#include "tuner/fleet/link.h"

namespace tiletune {

// Everything here throws AgentLost, or JobError when the agent refuses, and heeds Ctrl-C.
class Connection {
 public:
  explicit Connection(const Route& route);

  const Link& link() const { return *link_; }

  // Also checks that the two ends have a protocol in common.
  v1::Description Describe(bool with_gpus);
  void PutBlob(const std::string& hash, std::string_view bytes);
  v1::TurnReply AskTurn(const v1::TurnRequest& request);

  // The whole stream, as one reply, but for its hindrances, which are told as they come.
  v1::RunReply Run(const v1::RunRequest& request, const Notify& on_wait);

  // Renews it for as long as this lasts.
  void HoldLease(const v1::Lease& lease, double every_seconds);

 private:
  void Expect(const grpc::Status& status) const;
  std::string ExplainSilence(const std::string& message) const;

  std::string name_;
  std::unique_ptr<Link> link_;
  std::unique_ptr<v1::Agent::Stub> stub_;
  bool has_answered_ = false;
  // Of the agent that answered first.
  std::string instance_id_;
  std::jthread lease_holder_;
};

}  // namespace tiletune
