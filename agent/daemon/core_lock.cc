#include "agent/daemon/core_lock.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <thread>

#include "common/error.h"

namespace tiletune {
namespace {

// The lock is the name of an abstract socket: it is the same for every user, needs no writable
// folder, and vanishes with its holder. Nothing listens on it.
std::optional<Descriptor> Acquire(const std::string& name, const std::function<bool()>& cancelled) {
  Descriptor lock(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const socklen_t size = offsetof(sockaddr_un, sun_path) + 1 + name.size();
  // Any other error means that the system forbids such sockets, to other agents as well.
  while (bind(lock.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 &&
         errno == EADDRINUSE) {
    if (cancelled()) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return lock;
}

}  // namespace

std::optional<CoreLock> LockCores(std::vector<int> cores, const std::function<bool()>& cancelled) {
  std::ranges::sort(cores);  // One order for all rules out a deadlock.
  CoreLock held;
  for (const int core : cores) {
    // A waiter holds the core's queue, so that the agent before it cannot take the core again.
    const auto queue = Acquire(fmt::format("tiletune-core-{}-queue", core), cancelled);
    auto lock = queue ? Acquire(fmt::format("tiletune-core-{}", core), cancelled) : std::nullopt;
    if (!lock) return std::nullopt;
    held.push_back(std::move(*lock));
  }
  return held;
}

}  // namespace tiletune
