#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tiletune {

using Blob = std::shared_ptr<const std::string>;

// Blobs by hash, in memory, so that nothing is left on a device's disk. Thread-safe.
class BlobCache {
 public:
  explicit BlobCache(uint64_t capacity_bytes) : capacity_(capacity_bytes) {}

  uint64_t capacity() const { return capacity_; }

  // Null if absent. A blob in use stays valid after it has been evicted.
  Blob Find(const std::string& hash);

  // Evicts the least recently used to make room. The blob must be within the capacity.
  void Put(const std::string& hash, std::string bytes);

 private:
  using Entries = std::list<std::pair<std::string, Blob>>;

  const uint64_t capacity_;
  std::mutex mutex_;
  // The least recently used comes first.
  Entries entries_;
  std::map<std::string, Entries::iterator> by_hash_;
  uint64_t bytes_ = 0;
};

}  // namespace tiletune
