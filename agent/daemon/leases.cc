#include "agent/daemon/leases.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "common/error.h"

namespace tiletune {
namespace {

constexpr size_t kMostLeases = 1024;
constexpr size_t kLongestName = 200;

}  // namespace

Leases::Leases(double expiry_seconds, const std::filesystem::path& shared_file)
    : expiry_seconds_(expiry_seconds), shared_path_(shared_file) {
  if (shared_file.empty()) return;
  shared_ = Descriptor(open(shared_file.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!shared_) throw InputError("cannot open '{}' ({})", shared_file.string(), LastSystemError());
  reaper_ = std::jthread([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::seconds(1))) {
      const std::scoped_lock lock(mutex_);
      DropExpired();
    }
  });
}

void Leases::Renew(const std::string& id, const std::string& holder) {
  if (id.empty()) return;
  const std::scoped_lock lock(mutex_);
  DropExpired();
  const auto known = std::ranges::find(queue_, id, &Lease::id);
  if (known != queue_.end()) {
    known->since_renewal = {};
  } else if (queue_.size() < kMostLeases && id.size() <= kLongestName) {
    queue_.push_back({id, holder.substr(0, kLongestName)});
  } else {
    throw InputError("a lease's id is too long, or {} tuners are waiting", kMostLeases);
  }
}

void Leases::Release(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(queue_, [&](const Lease& lease) { return lease.id == id; });
  DropExpired();
}

std::optional<std::string> Leases::Rival(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  DropExpired();
  if (queue_.empty()) return std::nullopt;
  if (queue_.front().id != id) return queue_.front().holder;
  if (!shared_) return std::nullopt;
  if (flock(shared_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return TryReadFile(shared_path_).value_or("");
  }
  const std::string& holder = queue_.front().holder;
  if (TryReadFile(shared_path_) != holder && ftruncate(shared_.get(), 0) == 0) {
    WriteAll(shared_.get(), holder);
  }
  return std::nullopt;
}

void Leases::DropExpired() {
  std::erase_if(
      queue_, [&](const Lease& lease) { return lease.since_renewal.Seconds() > expiry_seconds_; });
  if (queue_.empty() && shared_) flock(shared_.get(), LOCK_UN);
}

}  // namespace tiletune
