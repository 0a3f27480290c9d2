// Reads what /proc/cpuinfo and sysfs say of each core, in the forms of old kernels and of new.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tuner/fleet/facts.h"

namespace tiletune {

inline constexpr const char* kUnknownCore = "unknown";

// What a program finds when it asks a core of this type for its identity: ARM's implementer and
// part, or x86's family and model. Empty for an unknown core.
std::vector<uint32_t> CoreIds(const std::string& type);

// Where the system does not say, a number is 0 and a text is empty.
class CpuFiles {
 public:
  // The facts must outlive this.
  explicit CpuFiles(const DeviceFacts& facts);

  // Such as "online". Where none is there, "present" is the cores of /proc/cpuinfo.
  std::vector<int> Cores(const std::string& list) const;

  // A field of /proc/cpuinfo: every value that it has, or the last.
  std::vector<std::string> Values(const std::string& field) const;
  std::string Value(const std::string& field) const;

  // Such as "cortex-a76", or kUnknownCore.
  std::string Type(int core) const;
  int64_t MaxKhz(int core) const;
  // The scheduler's rating of it, out of 1024.
  int64_t Capacity(int core) const;
  // The hardware threads of its physical core.
  std::vector<int> Siblings(int core) const;

  struct Cache {
    int64_t bytes = 0;
    // Physical cores.
    int64_t sharers = 1;
  };
  Cache DataCache(int core, int level) const;

 private:
  using Fields = std::map<std::string, std::string>;

  std::string File(int core, const std::string& name) const;
  std::vector<int> ClockDomain(int core) const;
  std::string OwnType(int core) const;
  bool HasOneTopClock() const;

  const DeviceFacts& facts_;
  // By core, with what comes before the first under -1.
  std::map<int, Fields> info_;
};

}  // namespace tiletune
