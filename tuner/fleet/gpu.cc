#include "tuner/fleet/gpu.h"

#include <algorithm>
#include <regex>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

// A VkPhysicalDeviceType, by its number or its name.
GpuKind KindOf(const std::string& type) {
  if (type == "2" || type.ends_with("DISCRETE_GPU")) return GpuKind::kDiscrete;
  return type == "4" || type.ends_with("CPU") ? GpuKind::kSoftware : GpuKind::kIntegrated;
}

class Reader {
 public:
  explicit Reader(const GpuFacts& facts) : facts_(facts) {}

  std::string Text(const std::string& name) const {
    const auto found = facts_.find(name);
    return found == facts_.end() ? "" : found->second;
  }

  // Of a list, the first.
  int64_t Number(const std::string& name, int64_t otherwise) const {
    if (Text(name).empty()) return otherwise;
    const int64_t number = ParseInteger(Split(Text(name), ',').front()).value_or(-1);
    if (number >= 0) return number;
    throw InputError("the GPU's {} is '{}', which is not a count; make the snapshot again", name,
                     Text(name));
  }

 private:
  const GpuFacts& facts_;
};

// From tests/bench/mobile_gpus.py. Before its 700s, an Adreno's compiler needs far more for the
// same shader.
int64_t RegistersOf(const Reader& gpu) {
  const std::string name = Lowercase(gpu.Text("deviceName"));
  if (gpu.Text("vendorID") == kArmVendorId || name.find("mali") != std::string::npos ||
      name.find("immortalis") != std::string::npos)
    return 60;
  if (name.find("adreno") == std::string::npos) return 0;
  static const std::regex kOlder(R"(\b[3-6]\d\d\b)");
  return std::regex_search(name, kOlder) ? 100 : 128;
}

GpuLimits ReadLimits(const Reader& gpu) {
  const GpuLimits least;
  const auto limit = [&](const char* name, int64_t otherwise) {
    return std::clamp<int64_t>(gpu.Number(name, otherwise), 1, UINT32_MAX);
  };
  return {.kind = KindOf(gpu.Text("deviceType")),
          // Workgroups run along x alone.
          .threads = std::min(limit("maxComputeWorkGroupInvocations", least.threads),
                              limit("maxComputeWorkGroupSize", least.threads)),
          .shared_bytes = limit("maxComputeSharedMemorySize", least.shared_bytes),
          .buffer_bytes = limit("maxStorageBufferRange", least.buffer_bytes),
          .buffers = limit("maxPerStageDescriptorStorageBuffers", least.buffers),
          .registers = RegistersOf(gpu),
          .subgroup_operations = gpu.Number("subgroupSupportedOperations", 0)};
}

}  // namespace

GpuInfo DescribeGpu(const DeviceFacts& facts, int index) {
  const Reader gpu(facts.gpus.at(index));
  GpuInfo info{.index = index,
               .name = gpu.Text("deviceName"),
               .driver = std::string(Trim(gpu.Text("driverName") + " " + gpu.Text("driverInfo"))),
               .driver_version = gpu.Text("driverVersion"),
               .api_version = gpu.Text("apiVersion"),
               .has_timestamps = gpu.Number("timestampValidBits", 0) > 0 &&
                                 ParseReal(gpu.Text("timestampPeriod")).value_or(0) > 0,
               .memory_bytes = gpu.Number("deviceLocalHeapSize", 0),
               .limits = ReadLimits(gpu)};
  if (info.name.empty()) info.name = "unnamed GPU";
  if (info.driver.empty()) {
    info.driver = "driver " + (info.driver_version.empty() ? "unknown" : info.driver_version);
  }
  info.identity = fmt::format("{};{};{};{};{};{}", gpu.Text("vendorID"), gpu.Text("deviceID"),
                              info.name, info.driver_version, info.driver, info.timer());
  return info;
}

fb::GpuChoiceT ChoiceOf(const GpuInfo& gpu) {
  return {.index = static_cast<uint32_t>(gpu.index),
          .name = gpu.name,
          .driver_version = gpu.driver_version,
          .use_timestamps = gpu.has_timestamps};
}

std::string GpuSelector(const DeviceFacts& facts, int index) {
  return facts.gpus.size() == 1 ? "vulkan" : fmt::format("vulkan:{}", index);
}

}  // namespace tiletune
