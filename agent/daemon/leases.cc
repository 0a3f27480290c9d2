#include "agent/daemon/leases.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <ctime>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr size_t kMaxLeases = 1024;
constexpr size_t kLongestName = 200;

}  // namespace

Leases::Leases(double expiry_seconds, const std::filesystem::path& shared_file)
    : expiry_seconds_(expiry_seconds), shared_path_(shared_file) {
  if (shared_file.empty()) return;
  shared_ = Descriptor(open(shared_file.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!shared_)
    throw InputError("cannot open '{}' ({}); remove it, or make it this user's",
                     shared_file.string(), LastSystemError());
}

void Leases::Renew(const std::string& id, const std::string& holder) {
  if (id.empty()) return;
  const std::scoped_lock lock(mutex_);
  DropExpired();
  const auto known = std::ranges::find(queue_, id, &Lease::id);
  if (known != queue_.end()) {
    known->since_renewal = {};
    if (known == queue_.begin() && OwnsShared()) futimens(shared_.get(), nullptr);
  } else if (queue_.size() < kMaxLeases && id.size() <= kLongestName) {
    queue_.push_back({id, holder.substr(0, kLongestName)});
  } else {
    throw InputError("a lease's id is too long, or {} tuners are waiting", kMaxLeases);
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
  // Held only for a moment, since an agent may freeze.
  if (flock(shared_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !OwnsShared())
    return "";
  std::optional<std::string> rival = ClaimShared(queue_.front().holder);
  flock(shared_.get(), LOCK_UN);
  return rival;
}

void Leases::DropExpired() {
  std::erase_if(
      queue_, [&](const Lease& lease) { return lease.since_renewal.Seconds() > expiry_seconds_; });
  if (queue_.empty() && OwnsShared()) std::ignore = ftruncate(shared_.get(), 0);
}

// Returns the holder instead, if another agent has it that is alive and has lately renewed it.
std::optional<std::string> Leases::ClaimShared(const std::string& holder) {
  if (OwnsShared()) return std::nullopt;
  const std::string claim = TryReadFile(shared_path_).value_or("");
  const auto owner = static_cast<pid_t>(ParseInteger(claim.substr(0, claim.find(' '))).value_or(0));
  struct stat status{};
  fstat(shared_.get(), &status);
  const bool is_fresh =
      std::abs(std::difftime(std::time(nullptr), status.st_mtime)) <= expiry_seconds_;
  if (owner > 0 && kill(owner, 0) == 0 && is_fresh) return claim.substr(claim.find(' ') + 1);
  if (ftruncate(shared_.get(), 0) == 0)
    WriteAll(shared_.get(), fmt::format("{} {}", getpid(), holder));
  return std::nullopt;
}

bool Leases::OwnsShared() const {
  return shared_ &&
         TryReadFile(shared_path_).value_or("").starts_with(fmt::format("{} ", getpid()));
}

}  // namespace tiletune
