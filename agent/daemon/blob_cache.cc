#include "agent/daemon/blob_cache.h"

#include "common/error.h"

namespace tiletune {
namespace {

// Tiny blobs take more to keep than their bytes say. A model has one for each constant.
constexpr size_t kMaxBlobs = 1 << 18;

}  // namespace

Blob BlobCache::Find(const std::string& hash) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_hash_.find(hash);
  if (found == by_hash_.end()) return nullptr;
  entries_.splice(entries_.end(), entries_, found->second);
  return found->second->second;
}

void BlobCache::Put(const std::string& hash, std::string bytes) {
  Require(bytes.size() <= capacity_, "a blob exceeds the cache");
  const std::scoped_lock lock(mutex_);
  if (by_hash_.contains(hash)) return;
  bytes_ += bytes.size();
  for (; bytes_ > capacity_ || entries_.size() >= kMaxBlobs; entries_.pop_front()) {
    bytes_ -= entries_.front().second->size();
    by_hash_.erase(entries_.front().first);
  }
  by_hash_[hash] =
      entries_.emplace(entries_.end(), hash, std::make_shared<const std::string>(std::move(bytes)));
}

}  // namespace tiletune
