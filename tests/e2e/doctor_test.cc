#include <csignal>

#include "common/files.h"
#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/shell.h"
#include "tests/support/sysfs.h"

namespace tiletune {
namespace {

// The distinct ones.
std::set<std::string> VerdictsOn(const nlohmann::json& report, const std::string& check) {
  std::set<std::string> verdicts;
  for (const auto& row : report["checks"]) {
    if (row["check"] == check) verdicts.insert(row["verdict"].get<std::string>());
  }
  return verdicts;
}

TEST_CASE("the doctor passes a sound machine, and writes a snapshot but no secret", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  const MadeUpSys sys;
  const ListeningAgent agent("state", {"--root", "root", "--label", "private-name"});
  const nlohmann::json report = TiletuneJson("doctor -o report.json --agent " + agent.pairing_file);
  for (const char* check : {"route", "agent", "pinning", "sensors", "isa", "gpu"}) {
    CAPTURE(check);
    CHECK(VerdictsOn(report, check) == std::set<std::string>{"ok"});
  }
  const std::string written = ReadFile("report.json");
  CHECK_THAT(written, Says("40 C") && Says("2000 MHz"));
  CHECK_THAT(written, !Says("private-name") && !Says(agent.address) && !Says("BEGIN"));
  CHECK(TiletuneJson("devices --snapshot report.json")["devices"].back()["kind"] == "vulkan");
}

TEST_CASE("the doctor finds a broken driver, and says what to use instead", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe(GENERATE("skip-dispatches", "crash-in-compiler"));
  const Finished finished = Tiletune("doctor");
  CHECK(finished.status == 1);
  CHECK_THAT(finished.out, Says("failed") && Says("use --device cpu"));
  CHECK(VerdictsOn(nlohmann::json::parse(ReadFile("tiletune-doctor.json")), "isa") ==
        std::set<std::string>{"ok"});
}

TEST_CASE("a GPU's worker that does not start is a failure, whose report names no folder",
          "[slow]") {
  const Sandbox sandbox;
  const ListeningAgent agent("state", {"--gpu-worker", "/home/some one/worker"});
  const Finished finished = Tiletune("doctor --agent " + agent.pairing_file);
  CHECK(finished.status == 1);
  CHECK_THAT(finished.out, Says("some one") && Says("use --device cpu"));
  CHECK_THAT(ReadFile("tiletune-doctor.json"), Says("did not start") && !Says("some one"));
}

TEST_CASE("the doctor's report leaves out what was said of an address") {
  const Sandbox sandbox;
  ListeningAgent agent("state");
  agent.process.Signal(SIGTERM);
  agent.process.Wait();
  const Finished finished = Tiletune("doctor --agent " + agent.pairing_file);
  CHECK(finished.status == 1);
  CHECK_THAT(finished.out, Says(agent.address));
  CHECK_THAT(ReadFile("tiletune-doctor.json"), Says("failed") && !Says("127.0.0.1"));
}

}  // namespace
}  // namespace tiletune
