// An open GPU, with one queue on which work runs one submission at a time.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "agent/runtime/vulkan.h"

namespace tiletune {

// One of a device's objects.
template <typename Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy)
      : device_(device), handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (destroy_ != nullptr) destroy_(device_, handle_, nullptr);
  }

  const Handle& get() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

struct SubmissionTime {
  // On the host's clock, from the submission to its fence.
  double fence_seconds = 0;
  // Between the GPU's own timestamps, if they were asked for.
  double timestamp_seconds = 0;
};

// The index is into FindGpus(). Throws JobError if there is no such GPU.
const PhysicalGpu& GpuAt(size_t index);

// Everything here throws JobError. The Gpu must outlive all that is made from it.
class Gpu {
 public:
  // The index is into FindGpus().
  explicit Gpu(size_t index);

  const PhysicalGpu& physical() const { return physical_; }
  const VkPhysicalDeviceLimits& limits() const { return physical_.properties.limits; }
  VkDevice device() const { return device_.get(); }

  template <typename Handle>
  Owned<Handle> Make(const auto& create,
                     void(VKAPI_PTR* destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                     const auto& info, std::string_view action) const {
    Handle handle = VK_NULL_HANDLE;
    Check(create(device(), &info, nullptr, &handle), action);
    return {device(), handle, destroy};
  }

  // Runs the recorded commands, and waits. They see all that earlier ones and the host wrote, and
  // afterwards the host may read what they wrote.
  SubmissionTime Submit(const std::function<void(VkCommandBuffer)>& record,
                        bool with_timestamps = false);

 private:
  struct DeviceCloser {
    void operator()(VkDevice device) const { vkDestroyDevice(device, nullptr); }
  };

  double ReadTimestamps() const;

  const PhysicalGpu& physical_;
  std::unique_ptr<VkDevice_T, DeviceCloser> device_;
  VkQueue queue_ = VK_NULL_HANDLE;
  Owned<VkCommandPool> pool_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  Owned<VkFence> fence_;
  // After a reset of the GPU, a fence may be signalled for commands that never ran.
  Owned<VkEvent> finished_;
  Owned<VkQueryPool> timestamps_;
};

// Makes later dispatches wait for earlier ones, and see what they wrote.
void RecordComputeBarrier(VkCommandBuffer commands);

}  // namespace tiletune
