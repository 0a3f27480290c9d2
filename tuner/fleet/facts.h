// What an agent says of its machine, uninterpreted. A snapshot is the same in a file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

#if defined(__x86_64__)
inline constexpr std::string_view kOwnArch = "x86_64";
#else
inline constexpr std::string_view kOwnArch = "aarch64";
#endif

// As Gpu in agent.proto.
using GpuFacts = std::map<std::string, std::string>;

struct DeviceFacts {
  // Empty unless the agent was given one.
  std::string label;
  // The name of the chip, which some snapshots have.
  std::string soc;
  std::string arch;
  // "android" or "linux". Empty where a snapshot or an old agent does not say.
  std::string system;
  uint64_t hwcap = 0;
  uint64_t hwcap2 = 0;
  // 0 where there is no SME, or it is not known.
  int64_t sme_vector_bytes = 0;
  std::map<std::string, std::string> files;
  // The MIDR register by core, where the worker could read it.
  std::map<int, uint64_t> midrs;
  // By sensor.
  std::map<std::string, double> celsius;
  // Empty means all.
  std::vector<int> allowed_cores;
  // Both are empty unless the agent was asked.
  std::vector<GpuFacts> gpus;
  std::string no_gpu_reason;

  // The trimmed contents, or "" if there is no such file.
  std::string File(const std::string& path) const;
};

// Boards and old phones show a serial number in /proc/cpuinfo, which no log or snapshot needs.
// Returns whether there was one.
bool EraseSerial(DeviceFacts& facts);

std::string ToSnapshot(const DeviceFacts& facts);

// Throws InputError, naming the source.
DeviceFacts ParseSnapshot(std::string_view text, std::string_view source);

}  // namespace tiletune
