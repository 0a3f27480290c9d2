// A handle of the C API has one working memory, and its GPU's driver does not survive a fork.
#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

#include "common/error.h"

namespace tiletune {

class HandleGuard {
 public:
  explicit HandleGuard(bool uses_gpu) : gpu_process_(uses_gpu ? getpid() : 0) {}

  // Then any call to the driver might never return.
  bool HasLostItsGpu() const { return gpu_process_ != 0 && gpu_process_ != getpid(); }

  void CheckGpu() const {
    if (HasLostItsGpu())
      throw InputError(
          "a GPU cannot be used in a forked child; open it after the fork, and not before");
  }

  // The handle is the calling thread's for as long as the result lasts. Throws InputError.
  [[nodiscard]] auto Take() {
    CheckGpu();
    // A thread that had it at a fork is not in the child.
    const pid_t process = getpid();
    if (holder_.exchange(process, std::memory_order_acquire) == process)
      throw InputError(
          "another thread is using this handle; open one for each thread, or take turns");
    const auto release = [](std::atomic<pid_t>* holder) {
      holder->store(0, std::memory_order_release);
    };
    return std::unique_ptr<std::atomic<pid_t>, decltype(release)>(&holder_, release);
  }

 private:
  const pid_t gpu_process_;
  std::atomic<pid_t> holder_ = 0;
};

}  // namespace tiletune
