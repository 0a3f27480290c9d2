#include "agent/daemon/blob_cache.h"

#include <algorithm>

#include "common/error.h"

namespace tiletune {
namespace {

constexpr size_t kMaxBlobs = 4096;

}  // namespace

Blob BlobCache::Find(const std::string& hash) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(hash);
  if (found == entries_.end()) return nullptr;
  found->second.last_use = ++clock_;
  return found->second.blob;
}

void BlobCache::Put(const std::string& hash, std::string bytes) {
  Require(bytes.size() <= capacity_, "a blob exceeds the cache");
  const std::scoped_lock lock(mutex_);
  if (entries_.contains(hash)) return;
  bytes_ += bytes.size();
  while (bytes_ > capacity_ || entries_.size() >= kMaxBlobs) {
    const auto oldest =
        std::ranges::min_element(entries_, {}, [](const auto& e) { return e.second.last_use; });
    bytes_ -= oldest->second.blob->size();
    entries_.erase(oldest);
  }
  entries_[hash] = {std::make_shared<const std::string>(std::move(bytes)), ++clock_};
}

}  // namespace tiletune
