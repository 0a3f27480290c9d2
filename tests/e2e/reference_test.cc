#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

TEST_CASE("the manual's page of commands is the one that the options give") {
  const Sandbox sandbox;
  CheckGolden("../docs/reference/commands.md", Tiletune("help --markdown").out);
}

}  // namespace
}  // namespace tiletune
