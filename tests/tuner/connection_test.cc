#include <thread>

#include "proto/wire.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

TEST_CASE("a local agent is kept while the tuner is busy for longer than a ping may take",
          "[slow]") {
  Rig rig;
  rig.agent.AwaitTurn(rig.device, {}, [](const std::string&) {});
  std::this_thread::sleep_for(std::chrono::milliseconds(2 * kKeepaliveMs + kKeepaliveTimeoutMs));
  rig.CheckRight("dense:m=2,n=2,k=2", "");
}

}  // namespace
}  // namespace tiletune
