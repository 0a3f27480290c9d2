// The queue of tuners for this device. The first holds it. Thread-safe.
#pragma once

#include <deque>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "common/clock.h"
#include "common/files.h"

namespace tiletune {

class Leases {
 public:
  // Agents that name the same file, as those do that tuners start for themselves, also take turns
  // with each other. Throws InputError if it cannot be made.
  Leases(double expiry_seconds, const std::filesystem::path& shared_file);

  double expiry_seconds() const { return expiry_seconds_; }

  // A lease that is not in the queue goes to its end. The empty id stands for no lease.
  void Renew(const std::string& id, const std::string& holder);
  void Release(const std::string& id);

  // Who has the device, unless it is this lease or nobody.
  std::optional<std::string> Rival(const std::string& id);

 private:
  struct Lease {
    std::string id;
    std::string holder;
    Stopwatch since_renewal;
  };

  void DropExpired();
  std::optional<std::string> ClaimShared(const std::string& holder);
  bool OwnsShared() const;

  const double expiry_seconds_;
  // It has the process id of the agent whose lease is first, and its holder. Its time is the
  // renewal's.
  const std::filesystem::path shared_path_;
  Descriptor shared_;
  std::mutex mutex_;
  std::deque<Lease> queue_;
};

}  // namespace tiletune
