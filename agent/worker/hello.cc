#include "agent/worker/hello.h"

#include <fmt/format.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include <algorithm>

#include "agent/runtime/driver/vulkan.h"
#include "agent/runtime/executable.h"
#include "common/cores.h"
#include "common/error.h"

namespace tiletune {
namespace {

uint64_t LargestLocalHeap(const VkPhysicalDeviceMemoryProperties& memory) {
  uint64_t bytes = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) bytes = std::max(bytes, heap.size);
  }
  return bytes;
}

fb::GpuFactsT FactsOf(const TtPhysicalGpu& gpu) {
  fb::GpuFactsT all;
  const auto add = [&](const char* name, const auto& value) {
    all.facts.push_back({.name = name, .value = fmt::format("{}", value)});
  };
  const VkPhysicalDeviceProperties& properties = gpu.properties;
  const VkPhysicalDeviceLimits& limits = properties.limits;
  const uint32_t api = properties.apiVersion;
  add("deviceName", std::string(properties.deviceName));
  add("deviceType", static_cast<int>(properties.deviceType));
  add("vendorID", properties.vendorID);
  add("deviceID", properties.deviceID);
  add("apiVersion", fmt::format("{}.{}.{}", VK_API_VERSION_MAJOR(api), VK_API_VERSION_MINOR(api),
                                VK_API_VERSION_PATCH(api)));
  add("driverVersion", properties.driverVersion);
  add("driverName", std::string(gpu.driver.driverName));
  add("driverInfo", std::string(gpu.driver.driverInfo));
  add("deviceLocalHeapSize", LargestLocalHeap(gpu.memory));
  add("maxComputeWorkGroupInvocations", limits.maxComputeWorkGroupInvocations);
  add("maxComputeWorkGroupSize", fmt::to_string(fmt::join(limits.maxComputeWorkGroupSize, ",")));
  add("maxComputeWorkGroupCount", fmt::to_string(fmt::join(limits.maxComputeWorkGroupCount, ",")));
  add("maxComputeSharedMemorySize", limits.maxComputeSharedMemorySize);
  add("maxStorageBufferRange", limits.maxStorageBufferRange);
  add("maxPerStageDescriptorStorageBuffers", limits.maxPerStageDescriptorStorageBuffers);
  add("minStorageBufferOffsetAlignment", limits.minStorageBufferOffsetAlignment);
  add("subgroupSupportedOperations", gpu.subgroup_operations);
  add("timestampPeriod", limits.timestampPeriod);
  add("timestampValidBits", gpu.timestamp_bits);
  for (const char* feature : TtAbilitiesOf(&gpu).features) {
    if (feature != nullptr) add(feature, true);
  }
  return all;
}

// Under an emulator, /proc and /sys describe the host, and only this register tells the core.
std::vector<fb::CoreId> ReadCoreIds() {
  std::vector<fb::CoreId> ids;
#ifdef __aarch64__
  constexpr uint64_t kMayReadIds = 1 << 11;
  if ((getauxval(AT_HWCAP) & kMayReadIds) == 0) return ids;
  const std::vector<int> allowed = AllowedCores();
  for (const int core : allowed) {
    if (!RestrictToCores(0, {&core, 1})) continue;
    uint64_t midr = 0;
    asm volatile("mrs %0, midr_el1" : "=r"(midr));
    ids.emplace_back(core, midr);
  }
  RestrictToCores(0, allowed);
#endif
  return ids;
}

uint32_t ReadStreamingBytes() {
  constexpr int kGetStreamingLength = 64;  // PR_SME_GET_VL, which older headers lack.
  const int answer = HostArch() == "aarch64" ? prctl(kGetStreamingLength, 0, 0, 0, 0) : -1;
  return answer < 0 ? 0 : answer & 0xffff;
}

}  // namespace

fb::HelloT DescribeCpu() {
  return {.arch = std::string(HostArch()),
          .hwcap = getauxval(AT_HWCAP),
          .hwcap2 = getauxval(AT_HWCAP2),
          .core_ids = ReadCoreIds(),
          .sme_vector_bytes = ReadStreamingBytes()};
}

fb::HelloT DescribeGpus() {
  fb::HelloT hello = DescribeCpu();
  try {
    const TtPhysicalGpus& gpus = *OrThrow(TtFindGpus(TtLoadVulkan));
    TT_EACH (gpu, gpus) hello.gpus.push_back(FactsOf(*gpu));
  } catch (const JobError& error) {
    hello.no_gpu_reason = error.what();
  }
  return hello;
}

}  // namespace tiletune
