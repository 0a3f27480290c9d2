#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace grpc {
class Service;
}

namespace tiletune {

struct ServiceOptions {
  // Empty leaves it to the tuner, which uses the machine's model name.
  std::string label;
  // Empty asks for none.
  std::string token;
  // The worker's own argument is added to these.
  std::vector<std::string> worker_command;
  std::vector<std::string> gpu_worker_command;
  uint64_t worker_memory_bytes = 0;
  uint64_t blob_cache_bytes = 0;
  // The folder that holds proc and sys.
  std::string root = "/";
  // As Leases takes them.
  double lease_seconds = 10;
  std::string lease_file;
};

// The service of agent.proto. Throws JobError if the worker does not start.
std::unique_ptr<grpc::Service> MakeAgentService(ServiceOptions options);

}  // namespace tiletune
