#include "agent/runtime/gpu_buffer.h"

#include <algorithm>
#include <cstring>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr uint64_t kStagingBytes = 16 << 20;
// The host reads uncached memory a word at a time. From this size, a copy by the GPU is quicker.
constexpr uint64_t kMaxUncachedBytes = 256 << 10;

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
// Any other property needs a feature turned on.
constexpr VkMemoryPropertyFlags kPlain = kLocal | kVisible | kCached | kCoherent;

struct Allocation {
  Owned<VkDeviceMemory> memory;
  VkMemoryPropertyFlags flags;
};

// From the first type with room that meets the first wish that any does. Drivers list the plainest
// types first.
Allocation Allocate(const Gpu& gpu, const VkMemoryRequirements& needs,
                    std::initializer_list<VkMemoryPropertyFlags> wishes, std::string_view action) {
  const VkPhysicalDeviceMemoryProperties& all = gpu.physical().memory;
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (const VkMemoryPropertyFlags wish : wishes) {
    for (uint32_t type = 0; type < all.memoryTypeCount; ++type) {
      const auto [flags, heap] = all.memoryTypes[type];
      const bool suits = (flags & wish) == wish && (flags & ~kPlain) == 0 &&
                         (needs.memoryTypeBits >> type & 1) != 0;
      if (!suits || needs.size > all.memoryHeaps[heap].size) continue;
      const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                      .allocationSize = needs.size,
                                      .memoryTypeIndex = type};
      VkDeviceMemory memory = VK_NULL_HANDLE;
      result = vkAllocateMemory(gpu.device(), &info, nullptr, &memory);
      if (result == VK_SUCCESS) return {{gpu.device(), memory, vkFreeMemory}, flags};
    }
  }
  Check(result, action);
  ReportBug("a failure passed its check");
}

bool HasCachedMemory(const Gpu& gpu) {
  const VkPhysicalDeviceMemoryProperties& all = gpu.physical().memory;
  return std::any_of(all.memoryTypes, all.memoryTypes + all.memoryTypeCount,
                     [](const VkMemoryType& type) { return (type.propertyFlags & kCached) != 0; });
}

}  // namespace

GpuBuffer::GpuBuffer(Gpu& gpu, uint64_t bytes, Purpose purpose) : gpu_(gpu), bytes_(bytes) {
  const std::string action = "allocate " + FormatBytes(static_cast<double>(bytes));
  buffer_ = gpu.Make(vkCreateBuffer, vkDestroyBuffer,
                     VkBufferCreateInfo{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                        .size = bytes,
                                        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                                 VK_BUFFER_USAGE_TRANSFER_DST_BIT},
                     action);
  VkMemoryRequirements needs{};
  vkGetBufferMemoryRequirements(gpu.device(), handle(), &needs);

  // What the host sees of a discrete GPU's memory may be small, and is very slow to read.
  const bool is_discrete =
      gpu.physical().properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  const bool would_map = purpose == Purpose::kStaging || !is_discrete;
  auto [memory, flags] =
      purpose == Purpose::kStaging
          ? Allocate(gpu, needs, {kVisible | kCached, kVisible}, action)
          : Allocate(gpu, needs, {kLocal | (would_map ? kVisible : 0), kLocal}, action);
  memory_ = std::move(memory);
  Check(vkBindBufferMemory(gpu.device(), handle(), memory_.get(), 0), action);

  if (!would_map || (flags & kVisible) == 0) return;
  void* address = nullptr;
  Check(vkMapMemory(gpu.device(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &address), action);
  mapped_ = static_cast<std::byte*>(address);
  is_coherent_ = (flags & kCoherent) != 0;
  is_slow_to_read_ = purpose == Purpose::kStorage && (flags & kCached) == 0 && HasCachedMemory(gpu);
}

void GpuBuffer::Write(uint64_t offset, std::span<const std::byte> bytes) {
  if (mapped_ != nullptr) {
    // A flush writes whole atoms, whose other bytes must not be stale.
    Synchronize(vkInvalidateMappedMemoryRanges);
    std::memcpy(mapped_ + offset, bytes.data(), bytes.size());
    Synchronize(vkFlushMappedMemoryRanges);
    return;
  }
  GpuBuffer& staging = StagingFor(bytes.size());
  for (uint64_t done = 0; done < bytes.size(); done += kStagingBytes) {
    const uint64_t size = std::min<uint64_t>(bytes.size() - done, kStagingBytes);
    staging.Write(0, bytes.subspan(done, size));
    Copy(staging, *this, {.dstOffset = offset + done, .size = size});
  }
}

void GpuBuffer::Read(uint64_t offset, std::span<std::byte> bytes) {
  if (mapped_ != nullptr && !(is_slow_to_read_ && bytes.size() > kMaxUncachedBytes)) {
    Synchronize(vkInvalidateMappedMemoryRanges);
    std::memcpy(bytes.data(), mapped_ + offset, bytes.size());
    return;
  }
  GpuBuffer& staging = StagingFor(bytes.size());
  for (uint64_t done = 0; done < bytes.size(); done += kStagingBytes) {
    const uint64_t size = std::min<uint64_t>(bytes.size() - done, kStagingBytes);
    Copy(*this, staging, {.srcOffset = offset + done, .size = size});
    staging.Read(0, bytes.subspan(done, size));
  }
}

void GpuBuffer::Fill(uint64_t offset, uint64_t size, uint32_t word) {
  gpu_.Submit(
      [&](VkCommandBuffer commands) { vkCmdFillBuffer(commands, handle(), offset, size, word); });
}

// The whole allocation, which is the one range sure to be aligned to the device's atoms.
void GpuBuffer::Synchronize(PFN_vkFlushMappedMemoryRanges action) const {
  if (is_coherent_) return;
  const VkMappedMemoryRange all{.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                .memory = memory_.get(),
                                .size = VK_WHOLE_SIZE};
  Check(action(gpu_.device(), 1, &all), "synchronize mapped memory");
}

GpuBuffer& GpuBuffer::StagingFor(uint64_t bytes) {
  bytes = std::min(bytes, kStagingBytes);
  if (!staging_ || staging_->bytes_ < bytes)
    staging_ = std::make_unique<GpuBuffer>(GpuBuffer(gpu_, bytes, Purpose::kStaging));
  return *staging_;
}

void GpuBuffer::Copy(const GpuBuffer& from, const GpuBuffer& to, const VkBufferCopy& region) {
  gpu_.Submit([&](VkCommandBuffer commands) {
    vkCmdCopyBuffer(commands, from.handle(), to.handle(), 1, &region);
  });
}

}  // namespace tiletune
