// What the fuzzers start from, and what they have found.

#include <algorithm>

#include "common/files.h"
#include "tests/fuzz/targets.h"
#include "tests/support/catch.h"

namespace tiletune::fuzz {
namespace {

TEST_CASE("each fuzz target accepts its seeds") {
  for (const FuzzTarget& target : AllTargets()) {
    const Seeds seeds = target.seeds();
    REQUIRE_FALSE(seeds.empty());
    for (const std::string& seed : seeds) {
      CAPTURE(target.name, seed);
      CHECK_NOTHROW(target.read(seed));
    }
  }
}

}  // namespace
}  // namespace tiletune::fuzz
