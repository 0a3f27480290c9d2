#include "agent/daemon/blob_cache.h"

#include "tests/support/catch.h"

namespace tiletune {
namespace {

TEST_CASE("the blob cache evicts the least recently used, and never one from under a job") {
  BlobCache cache(10);
  cache.Put("a", "1234");
  cache.Put("b", "5678");
  const Blob in_use = cache.Find("b");
  cache.Find("a");
  cache.Put("c", "90ab");
  CHECK(cache.Find("a"));
  CHECK_FALSE(cache.Find("b"));
  CHECK(cache.Find("c"));
  CHECK(*in_use == "5678");
}

TEST_CASE("the cache holds every constant of a model that has many") {
  BlobCache cache(1 << 20);
  for (int i = 0; i < 10'000; ++i) cache.Put(std::to_string(i), "four");
  CHECK(cache.Find("0") != nullptr);
}

}  // namespace
}  // namespace tiletune
