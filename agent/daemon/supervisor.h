#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/daemon/blob_cache.h"
#include "common/child_process.h"
#include "proto/job.h"

namespace tiletune {

// Keeps one worker alive from job to job, and replaces it after any failure, since a bad kernel
// may have left it in any state. For one job at a time.
class Supervisor {
 public:
  // Starts the first worker. Throws JobError if it does not answer.
  explicit Supervisor(std::vector<std::string> worker_command);

  const fb::HelloT& hello() const { return hello_; }

  // `blobs` has all that the job names. Empty if `cancelled` turned true, which stops the worker.
  std::optional<Report> Run(const Job& job, const std::map<std::string, Blob>& blobs,
                            const std::function<bool()>& cancelled);

 private:
  fb::HelloT StartWorker();
  std::optional<fb::WorkerEventUnion> Receive();
  std::optional<Report> Follow(double call_limit_seconds, const std::map<std::string, Blob>& blobs,
                               const std::function<bool()>& cancelled);
  Report StopOverdueWorker(double call_limit_seconds);

  std::vector<std::string> command_;
  std::unique_ptr<ChildProcess> worker_;
  const fb::HelloT hello_;
};

}  // namespace tiletune
