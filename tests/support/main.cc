#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#include <catch2/internal/catch_test_failure_exception.hpp>
#else
#define CATCH_CONFIG_RUNNER
#endif

#include "tests/support/catch.h"

namespace {

// As SKIP_RETURN_CODE in CMakeLists.txt.
constexpr int kSkippedStatus = 77;

bool has_skipped = false;

}  // namespace

// Catch takes this exception for the end of a test, and counts no failure for it.
void SkipPart(const std::string& reason) {
  WARN("skipped: " << reason);
  has_skipped = true;
}

void Skip(const std::string& reason) {
  SkipPart(reason);
  throw Catch::TestFailureException();
}

int main(int argc, char** argv) {
  if (Catch::Session().run(argc, argv) != 0) return 1;
  return has_skipped ? kSkippedStatus : 0;
}
