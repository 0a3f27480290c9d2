#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "agent/runtime/gpu.h"

namespace tiletune {

// A storage buffer in the GPU's own memory. Where that is also the host's, it is mapped; otherwise
// bytes travel through a staging buffer. Everything here waits, and throws JobError.
class GpuBuffer {
 public:
  GpuBuffer(Gpu& gpu, uint64_t bytes) : GpuBuffer(gpu, bytes, Purpose::kStorage) {}

  VkBuffer handle() const { return buffer_.get(); }

  void Write(uint64_t offset, std::span<const std::byte> bytes);
  void Read(uint64_t offset, std::span<std::byte> bytes);

  // The staging buffer is otherwise kept for the next transfer.
  void DropStaging() { staging_.reset(); }

  // The offset and the size are multiples of 4.
  void Fill(uint64_t offset, uint64_t size, uint32_t word);

 private:
  enum class Purpose : uint8_t { kStorage, kStaging };

  GpuBuffer(Gpu& gpu, uint64_t bytes, Purpose purpose);

  // `action` is Vulkan's call to flush or to invalidate.
  void Synchronize(PFN_vkFlushMappedMemoryRanges action) const;
  GpuBuffer& StagingFor(uint64_t bytes);
  void Copy(const GpuBuffer& from, const GpuBuffer& to, const VkBufferCopy& region);

  Gpu& gpu_;
  uint64_t bytes_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  std::byte* mapped_ = nullptr;
  bool is_coherent_ = false;
  bool is_slow_to_read_ = false;
  std::unique_ptr<GpuBuffer> staging_;
};

}  // namespace tiletune
