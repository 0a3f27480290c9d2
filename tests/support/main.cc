#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#include <catch2/internal/catch_test_failure_exception.hpp>
#else
#define CATCH_CONFIG_RUNNER
#endif

#include "tests/support/catch.h"
#include "tuner/measure/compile_server.h"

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
  // Operations that tests register can only be compiled by this program.
  if (argc == 2 && std::string_view(argv[1]) == tiletune::kCompileServerFlag) {
    tiletune::ServeCompiles();
    return 0;
  }
  if (Catch::Session().run(argc, argv) != 0) return 1;
  return has_skipped ? kSkippedStatus : 0;
}
