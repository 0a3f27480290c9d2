#include "agent/daemon/device_lock.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <map>
#include <mutex>
#include <set>

#include "common/clock.h"
#include "common/process_status.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr double kSecondsBeforeSuspicion = 1;

// The lock is the name of an abstract socket: it is the same for every user, needs no writable
// folder, and vanishes with its holder.
class LockName {
 public:
  explicit LockName(const std::string& name)
      : size_(offsetof(sockaddr_un, sun_path) + 1 + name.size()) {
    name.copy(address_.sun_path + 1, sizeof address_.sun_path - 1);
  }

  // Any other error means that the system forbids such sockets, to other agents as well.
  bool TryTake(const Descriptor& lock) const {
    if (bind(lock.get(), address(), size_) != 0) return errno != EADDRINUSE;
    listen(lock.get(), SOMAXCONN);  // Nothing is ever accepted, but a caller learns who we are.
    return true;
  }

  pid_t Holder() const {
    const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (connect(probe.get(), address(), size_) != 0) return 0;
    getsockopt(probe.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid;
  }

 private:
  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }

  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t size_;
};

bool IsStopped(pid_t process) { return ProcessStatus(process, "State").starts_with('T'); }

// For an agent that a tuner has started, it is the tuner that users know of.
std::string DescribeHolder(pid_t agent) {
  const auto parent = static_cast<pid_t>(ParseInteger(ProcessStatus(agent, "PPid")).value_or(0));
  if (ProcessStatus(parent, "Name") == "tiletune")
    return fmt::format("another tiletune (process {})", parent);
  return agent > 0 ? fmt::format("another agent (process {})", agent) : "another agent";
}

// An agent that has been stopped times nothing, so its lock is passed over.
std::optional<Descriptor> Acquire(const std::string& name, const std::function<bool()>& cancelled,
                                  const std::function<void()>& on_slow) {
  static std::mutex mutex;
  static std::map<std::string, pid_t> slow_holders;
  const LockName lock_name(name);
  Descriptor lock(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (Stopwatch waited; !lock_name.TryTake(lock); usleep(2000)) {
    if (cancelled()) return std::nullopt;
    const std::scoped_lock guard(mutex);
    if (waited.Seconds() >= kSecondsBeforeSuspicion) {
      slow_holders[name] = lock_name.Holder();
      if (!IsStopped(slow_holders[name])) on_slow();
      waited = {};
    }
    if (slow_holders.contains(name) && IsStopped(slow_holders[name])) break;
  }
  return lock;
}

}  // namespace

std::optional<DeviceLock> LockDevices(const Job& job, const std::function<bool()>& cancelled,
                                      const OnWait& on_wait) {
  std::vector<std::pair<std::string, int64_t>> devices;
  // One order for all rules out a deadlock.
  for (const int core : std::set(job.cores.begin(), job.cores.end()))
    devices.emplace_back("core", core);
  if (job.gpu) devices.emplace_back("GPU", job.gpu->index);
  DeviceLock held;
  bool has_told = false;
  for (const auto& device : devices) {
    const std::string name = Lowercase(fmt::format("tiletune-{}-{}", device.first, device.second));
    const auto tell = [&] {
      on_wait(fmt::format("{} {} is in use by {}; waiting for our turn", device.first,
                          device.second, DescribeHolder(LockName(name).Holder())));
      has_told = true;
    };
    // A waiter holds the queue, so that the agent before it cannot take the lock again.
    const auto queue = Acquire(name + "-queue", cancelled, tell);
    auto lock = queue ? Acquire(name, cancelled, tell) : std::nullopt;
    if (!lock) return std::nullopt;
    held.push_back(std::move(*lock));
  }
  if (has_told) on_wait("");
  return held;
}

}  // namespace tiletune
