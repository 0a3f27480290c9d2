// From a machine's facts and the user's --device, --threads and --isa to cores and a target.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/target/target.h"
#include "tuner/fleet/facts.h"
#include "tuner/fleet/gpu.h"
#include "tuner/fleet/processor.h"

namespace tiletune {

struct DeviceRequest {
  // "[LABEL/]cpu[:WHICH]" or "[LABEL/]vulkan[:N]". Empty means "cpu".
  std::string device;
  std::optional<int> threads;
  // Empty means the best that the device has.
  std::string isa;

  bool WantsGpu() const;
};

struct Device {
  // Such as "pixel-8/cpu:big".
  std::string name;
  // The same for all devices on which a kernel should take the same time.
  std::string fingerprint;
  // One for each thread. A GPU has none, unless it is software that runs on them all.
  std::vector<int> cores;
  Target target;
  DeviceFacts facts;
  std::optional<GpuInfo> gpu;

  // Such as "pixel-8/cpu:big@1a2b3c", for where unlike devices have one name.
  std::string FullName() const;

  // Whether the two can share a search.
  bool IsLike(const Device& other) const;
};

// Throws InputError, saying what the machine does offer.
Device SelectDevice(const DeviceFacts& facts, const DeviceRequest& request);

// The parts of "LABEL/D@FINGERPRINT", normalized. The first and the last may be empty.
struct DeviceName {
  std::string label;
  std::string selector;
  // Its first digits.
  std::string fingerprint;
};

DeviceName ParseDeviceName(std::string_view name);

// Whether the machine has the label and the fingerprint that the request gives, if any.
// Throws as SelectDevice does.
bool IsMeant(const DeviceFacts& facts, const DeviceRequest& request);

// "Intel(R) Xeon(R) Gold" becomes "intel-xeon-gold".
std::string Slug(const std::string& model);

std::string LabelOf(const DeviceFacts& facts);

// The selectors that the machine's own clusters give: "cpu", or "cpu:big" and so on.
std::vector<std::string> Selectors(const DeviceFacts& facts);

// The levels that the machine can run, the best last.
std::vector<Isa> SupportedIsas(const DeviceFacts& facts);

// These are of a CPU's fastest cores. There are no ids on ARMv7, which does not tell a program what
// its cores are.
Cluster FastestCluster(const Device& device);
std::vector<uint32_t> CoreIdsOf(const Device& device);
bool HasLittleCores(const Device& device);

}  // namespace tiletune
