// What the fuzzers start from, and what they have found.

#include <algorithm>

#include "common/files.h"
#include "tests/fuzz/targets.h"
#include "tests/support/catch.h"

namespace tiletune::fuzz {
namespace {

TEST_CASE("each fuzz target accepts its seeds", "[slow]") {
  for (const FuzzTarget& target : AllTargets()) {
    const Seeds seeds = target.seeds();
    REQUIRE_FALSE(seeds.empty());
    for (const std::string& seed : seeds) {
      CAPTURE(target.name, seed);
      CHECK_NOTHROW(target.read(seed));
    }
  }
}

TEST_CASE("no finding of the fuzzers' comes back") {
  const auto folders = ListFolder(TEST_SOURCES "/fuzz/findings");
  REQUIRE_FALSE(folders.empty());
  for (const std::filesystem::path& folder : folders) {
    const auto target =
        std::ranges::find(AllTargets(), folder.filename().string(), &FuzzTarget::name);
    REQUIRE(target != AllTargets().end());
    for (const std::filesystem::path& finding : ListFolder(folder)) {
      CAPTURE(finding);
      CHECK_NOTHROW(Accepts(*target, ReadFile(finding)));
    }
  }
}

}  // namespace
}  // namespace tiletune::fuzz
