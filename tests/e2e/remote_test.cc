#include <csignal>

#include "common/files.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

const std::string kTune = "tune dense:m=9,n=9,k=9 --trials 3";

std::string Refusal(const Words& options) {
  const Finished finished = Tiletune("devices", options);
  CHECK(finished.status == 1);
  CHECK(std::ranges::count(finished.err, '\n') == 1);
  return finished.err;
}

TEST_CASE("the pairing file is all that a tuner needs, and it outlasts a restart") {
  const Sandbox sandbox;
  {
    ListeningAgent agent("state", {"--label", "Bo's \"board\""});
    CHECK(fs::status(agent.pairing_file).permissions() ==
          (fs::perms::owner_read | fs::perms::owner_write));
    fs::copy(agent.pairing_file, "copy.json");
    const std::string device = TiletuneJson(kTune + " --agent copy.json")["results"][0]["device"];
    CHECK(device.starts_with("Bo's \"board\"/cpu"));
    agent.process.Signal(SIGTERM);
    CHECK(agent.process.Wait().status == 0);
    CHECK(TiletuneJson("export dense:m=9,n=9,k=9 --name f -o f",
                       {"--device", device})["config_source"] == "log");
  }
  CHECK_THAT(Refusal({"--agent", "copy.json"}), Says("cannot reach the agent at 127.0.0.1"));
  const ListeningAgent again("state");
  CHECK(Tiletune("devices --credentials copy.json", {"--agent", again.address}).status == 0);
}

TEST_CASE("a wrong token, a wrong certificate and a missing TLS are each explained") {
  const Sandbox sandbox;
  const ListeningAgent agent("state");
  const ListeningAgent other("other");
  auto pairing = nlohmann::json::parse(ReadFile(agent.pairing_file));
  pairing["token"] = "guess";
  WriteFile("guess.json", pairing.dump());
  CHECK_THAT(Refusal({"--agent", "guess.json"}), Says("refused the token"));
  CHECK_THAT(Refusal({"--agent", agent.address, "--credentials", other.pairing_file}),
             Says("another certificate"));
  CHECK_THAT(Refusal({"--agent", agent.address, "--insecure"}), Says("with --insecure"));
  CHECK(Tiletune("devices", {"--agent", agent.address}).status == 2);
}

TEST_CASE("both ends must say --insecure") {
  const Sandbox sandbox;
  const ListeningAgent agent("state", {"--insecure"});
  CHECK(Tiletune("devices", {"--agent", agent.pairing_file}).status == 2);
  CHECK(Tiletune("devices --insecure", {"--agent", agent.address}).status == 0);
}

TEST_CASE("an agent does not share a port that is taken") {
  const Sandbox sandbox;
  const ListeningAgent agent("state");
  const Finished second =
      Process({BuiltProgram("tiletune-agent"), "--listen", agent.address, "--state", "second"})
          .Wait();
  CHECK(second.status == 1);
  CHECK_THAT(second.err, Says("cannot listen"));
}

TEST_CASE("a tuner whose agent dies or freezes says so, and keeps its trials", "[slow]") {
  const Sandbox sandbox;
  TiletuneJson(kTune);
  const ListeningAgent agent("state");
  Process tuner(TiletuneCommand(
      "tune dense:m=9,n=9,k=9 --trials 100000 --agent state/agent.json --reconnect-time 1s"));
  WaitUntil([] { return Sql("SELECT config AS x FROM trials").size() >= 6; });
  agent.process.Signal(GENERATE(SIGKILL, SIGSTOP));
  const Finished finished = tuner.Wait();
  CHECK(finished.status == 1);
  CHECK_THAT(finished.err, Says("lost the agent"));
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});
}

#ifndef TILETUNE_SANITIZED  // qemu cannot give a sanitizer its terabytes of addresses.
TEST_CASE("when every candidate fails, tune stops early with exit status 1 and the cause",
          "[slow]") {
  // The tuner takes this device for a newer processor than it is, so every kernel is illegal on it.
  const Sandbox sandbox;
  SkipUnlessRuns("avx2");
  const ListeningAgent agent("state", {"--worker", "env", "QEMU_CPU=Nehalem", "qemu-x86_64",
                                       BuiltProgram("tiletune-worker")});
  const Finished tuned =
      Tiletune("tune dense:m=64,n=64,k=64 --trials 1000 --agent state/agent.json --json");
  CHECK(tuned.status == 1);
  CHECK_THAT(tuned.err, Says("no kernel works") && Says("ended in crash: ") && Says("SIG"));
  const auto row = tuned.Json()["results"][0];
  CHECK(row["trials"] < 20);
  CHECK(row["failures"]["crash"] == row["trials"]);
  CHECK(row["gflops"].is_null());
  CHECK(Tiletune("tune dense:m=64,n=64,k=64 --check-only --agent state/agent.json").status == 1);
}
#endif

TEST_CASE("the static agents for ARM are tuned from here, with no wrong result", "[slow]") {
  const Sandbox sandbox;
  const auto [core, isa] = GENERATE(table<std::string, std::string>({{"cortex-a53", "neon"},
                                                                     {"cortex-a76", "neon"},
                                                                     {"cortex-a15", "neonfma"},
                                                                     {"cortex-a9", "neon"}}));
  CAPTURE(core);
  Words options = Emulated(core, "tiletune-worker");
  options.insert(options.begin(), "--worker");
  const ListeningAgent agent("state", options, Emulated(core, "tiletune-agent"));
  const auto listed = TiletuneJson("devices --agent state/agent.json");
  // Only on aarch64 can a program ask the core what it is.
  CHECK(listed["clusters"][0]["core"] ==
        (listed["devices"][0]["arch"] == "armv7" ? "unknown" : core));
  CHECK((std::ranges::count(listed["clusters"][0]["features"], "dotprod") > 0) ==
        (core == "cortex-a76"));
  const auto tuned = TiletuneJson(
      "tune dense:m=13,n=37,k=29,epilogue=bias+gelu packed_dense:m=1,n=50,k=70 --trials 8 --device "
      "cpu:all --agent state/agent.json");
  for (const auto& row : tuned["results"]) CHECK(row["isa"] == isa);
  CHECK(Sql("SELECT outcome || count(*) AS x FROM trials GROUP BY outcome") == Words{"ok16"});
}

TEST_CASE("the dynamic worker for ARM runs kernels, and looks for Vulkan where the static cannot",
          "[slow]") {
  const Sandbox sandbox;
  const auto [worker, reason] = GENERATE(table<std::string, std::string>(
      {{"tiletune-gpu-worker", "no libvulkan.so.1"}, {"tiletune-worker", "static worker"}}));
  Words options = Emulated("cortex-a76", worker);
  options.insert(options.begin(), "--worker");
  const ListeningAgent agent("state", options);
  CHECK(TiletuneJson("run dense:m=9,n=9,k=9 --agent state/agent.json")["outcome"] == "ok");
  CHECK_THAT(TiletuneJson("devices --agent state/agent.json")["no_gpu"][0]["reason"], Says(reason));
}

TEST_CASE("an emulated ARM device is tuned, and its record is not passed off as this machine's") {
  const Sandbox sandbox;
  Words options = Emulated("cortex-a53", "tiletune-worker");
  options.insert(options.begin(), {"--label", "arm", "--worker"});
  const ListeningAgent agent("state", options);
  CHECK(TiletuneJson(kTune + " --agent state/agent.json")["results"][0]["isa"] == "neon");
  const Finished here = Tiletune("run dense:m=9,n=9,k=9 --json");
  CHECK(here.Json()["config_source"] == "default");
  CHECK_THAT(here.err, Says("tuned only for arm/cpu"));

  TiletuneJson(kTune);
  const Finished ambiguous = Tiletune("export dense:m=9,n=9,k=9 --name f -o f");
  CHECK(ambiguous.status == 2);
  CHECK_THAT(ambiguous.err, Says("--device arm/cpu"));
}

}  // namespace
}  // namespace tiletune
