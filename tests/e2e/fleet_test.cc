// Several agents, and several tuners.

#include <csignal>
#include <list>
#include <set>

#include "common/files.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"
#include "tests/support/sysfs.h"
#include "tuner/fleet/routes.h"

namespace tiletune {
namespace {

const std::string kTune = "tune packed_dense:m=24,n=40,k=56 --strategy random";
const std::string kBoth = " --agent a/agent.json --agent b/agent.json";

// Its trials go on until it is stopped.
Words Endless(const std::string& options) {
  return TiletuneCommand("tune dense:m=64,n=64,k=200 --strategy random --trials 100000" + options);
}

size_t TrialsOn(const std::string& unit) {
  return LoggedTrials() == 0 ? 0
                             : Sql("SELECT 1 AS x FROM trials WHERE unit = '" + unit + "'").size();
}

TEST_CASE("like devices share one search, and each duel is on one of them", "[slow]") {
  const Sandbox sandbox;
  const ListeningAgent a("a", {"--label", "left"});
  const ListeningAgent b("b", {"--label", "right"});
  const auto rows = TiletuneJson(kTune + kBoth + " --trials 24")["results"];
  REQUIRE(rows.size() == 1);
  CHECK(rows[0]["trials"] == 24);
  CHECK(rows[0]["trials_by_unit"].size() == 2);
  // Only the first trial has no rival. The finals are left out, as one config may reach them alone.
  CHECK(Sql("SELECT count(*) AS x FROM comparisons c WHERE NOT is_final AND "
            "2 > (SELECT count(*) FROM measurements WHERE comparison_id = c.id)") == Words{"1"});
  CHECK(TiletuneJson("best --device right/cpu")["results"][0]["config"] == rows[0]["config"]);
  CHECK(TiletuneJson("run dense:m=9,n=9,k=9 --device right/cpu" + kBoth)["unit"] == b.address);
}

TEST_CASE("unlike devices each get a search of their own, and neither waits for the other",
          "[slow]") {
  const Sandbox sandbox;
  const MadeUpSys sys;
  sys.SetBattery(1, "Discharging");
  const ListeningAgent a("a", {"--label", "flat", "--root", "root"});
  Words options = Emulated("cortex-a53", "tiletune-worker");
  options.insert(options.begin(), {"--label", "arm", "--worker"});
  const ListeningAgent b("b", options);
  Process tuner(TiletuneCommand(kTune + kBoth + " --trials 4 --json"));
  WaitUntil([&] { return TrialsOn(b.address) == 4; });
  CHECK(TrialsOn(a.address) == 0);
  sys.SetBattery(80, "Charging");
  const auto rows = tuner.Wait().Json()["results"];
  REQUIRE(rows.size() == 2);
  CHECK(rows[0]["trials_by_unit"][a.address] == 4);
  CHECK(rows[1]["isa"] == "neon");
  CHECK_THAT(Tiletune("run dense:m=9,n=9,k=9" + kBoth).err, Says("pick one with --device"));
}

TEST_CASE("a device that may be on an absent agent is a failure to reach it, and not a slip") {
  const Sandbox sandbox;
  const ListeningAgent a("a", {"--label", "left"});
  std::optional<ListeningAgent> b(std::in_place, "b", Words{"--label", "right"});
  CHECK(Tiletune(kTune + kBoth + " --device middle/cpu").status == 2);
  const std::string address = b->address;
  b.reset();
  const Finished tuned = Tiletune(kTune + kBoth + " --device right/cpu");
  CHECK(tuned.status == 1);
  CHECK_THAT(tuned.err, Says("bring back") && Says(address));
}

TEST_CASE("unlike devices of one name are told apart by their fingerprints", "[slow]") {
  const Sandbox sandbox;
  const MadeUpSys sys;
  const ListeningAgent a("a", {"--label", "phone", "--root", "root"});
  const ListeningAgent b("b", {"--label", "phone"});
  const auto rows = TiletuneJson(kTune + kBoth + " --trials 2")["results"];
  REQUIRE(rows.size() == 2);
  const std::string workload = rows[0]["workload"];
  for (const auto& row : rows) {
    const Words device = {"--device", row["device"]};
    CHECK_THAT(device[1], Says("@"));
    CHECK(TiletuneJson("export --name f -o f " + workload, device)["seconds"] == row["seconds"]);
    CHECK(TiletuneJson("show " + workload, device)["config_source"] == "log");
    CHECK(TiletuneJson("run " + workload + kBoth, device)["unit"] == row["unit"]);
  }
  for (const char* agent : {"a/agent.json", "b/agent.json"})
    TiletuneJson(kTune + " --trials 1 --db apart.db", {"--agent", agent});
  CHECK_THAT(Tiletune("export --name f -o f --db apart.db " + workload).err,
             Says(rows[1]["device"]));
  const auto again = TiletuneJson("tune --remeasure --db apart.db" + kBoth)["results"];
  REQUIRE(again.size() == 2);
  CHECK(std::set{again[0]["device"], again[1]["device"]} ==
        std::set{rows[0]["device"], rows[1]["device"]});
}

TEST_CASE("an agent that can no longer start its worker says so, and no config is blamed") {
  const Sandbox sandbox;
  std::filesystem::create_symlink(BuiltProgram("tiletune-worker"), "doomed");
  const ListeningAgent a("a", {"--worker", "./doomed"});
  Process tuner(Endless(" --agent a/agent.json"));
  WaitUntil([] { return LoggedTrials() > 0; });
  std::filesystem::remove("doomed");
  for (const pid_t pid : sandbox.Processes()) {
    if (TryReadFile(fmt::format("/proc/{}/comm", pid)) == "doomed\n") kill(pid, SIGKILL);
  }
  CHECK_THAT(tuner.Wait().err, Says("cannot start './doomed'"));
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});
}

TEST_CASE("killing or freezing one of two agents loses nothing and repeats nothing", "[slow]") {
  const Sandbox sandbox;
  const ListeningAgent a("a");
  const ListeningAgent b("b");
  Process tuner(TiletuneCommand(kTune + kBoth + " --trials 60 --json"));
  WaitUntil([&] { return TrialsOn(a.address) >= 2; });
  const int signal = GENERATE(SIGKILL, SIGTERM, SIGSTOP);
  a.process.Signal(signal);
  const Finished tuned = tuner.Wait();
  CHECK(tuned.status == 0);
  // One that freezes between trials holds none, and the search may end before it is missed.
  if (signal != SIGSTOP) {
    CHECK_THAT(tuned.err, Says("lost the agent at " + a.address) && Says("the others take over"));
  }
  CHECK(tuned.Json()["results"][0]["new_trials"] == 60);
  CHECK(Sql("SELECT outcome || count(*) AS x FROM trials GROUP BY outcome") == Words{"ok60"});
  CHECK(Sql("SELECT count(*) AS x FROM comparisons WHERE NOT is_final") ==
        Sql("SELECT count(*) AS x FROM trial_outcomes WHERE twin_id IS NULL"));

  TiletuneJson(kTune + " --trials 60 --db alone.db");
  const std::string configs = "SELECT config AS x FROM trials ORDER BY config";
  CHECK(Sql(configs) == Sql(configs, "alone.db"));
}

TEST_CASE("many agents that die at once cost no trial either", "[slow]") {
  const Sandbox sandbox;
  std::list<ListeningAgent> agents;
  std::string options;
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g"})
    options += " --agent " + agents.emplace_back(name).pairing_file;
  Process tuner(TiletuneCommand(kTune + options + " --trials 30 --jobs 1"));
  WaitUntil([] { return LoggedTrials() > 0; });
  agents.erase(agents.begin(), std::prev(agents.end()));
  CHECK(tuner.Wait().status == 0);
  CHECK(Sql("SELECT outcome AS x FROM trials") == Words(30, "ok"));
}

TEST_CASE("an agent is taken back when it restarts, or when it first comes late") {
  const Sandbox sandbox;
  std::optional<ListeningAgent> a(std::in_place, "a");
  std::optional<ListeningAgent> b(std::in_place, "b");
  const std::string address = a->address;
  a.reset();
  Process tuner(Endless(kBoth));
  WaitUntil([&] { return TrialsOn(b->address) > 0; });
  b.reset();
  tuner.WaitUntilItSays("trying to reach it again");
  a.emplace("a", Words{"--listen", address});
  WaitUntil([&] { return TrialsOn(address) > 0; });
  CHECK_THAT(tuner.Errors(), Says("warning: cannot reach") && Says(address + " is back"));
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});
}

TEST_CASE("an agent that comes back as another kind of device stays out of the search", "[slow]") {
  const Sandbox sandbox;
  std::optional<ListeningAgent> a(std::in_place, "a");
  const std::string address = a->address;
  Process tuner(Endless(" --reconnect-time 60s --credentials a/agent.json --agent " + address));
  WaitUntil([&] { return LoggedTrials() > 0; });
  Words options = Emulated("cortex-a53", "tiletune-worker");
  options.insert(options.begin(), {"--listen", address, "--worker"});
  a.emplace("a", options);
  tuner.WaitUntilItSays("is unlike");
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});
}

TEST_CASE("an agent that restarts between two calls is lost, and not taken for the same") {
  const Sandbox sandbox;
  std::optional<ListeningAgent> a(std::in_place, "a");
  const std::string address = a->address;
  Agent agent(FindRoutes(a->pairing_file, {}).front());
  a.emplace("a", Words{"--listen", address});
  // The first call may only find the old connection closed.
  for (int call = 0; call < 3; ++call) CHECK_THROWS_AS(agent.AskForGpus(), AgentLost);
}

TEST_CASE("a worker that is killed or suspended costs no trial") {
  const Sandbox sandbox;
  Process tuner(Endless(""));
  for (const int signal : {SIGTERM, SIGKILL, SIGSTOP, SIGTERM, SIGSTOP}) {
    WaitUntil([&, before = LoggedTrials()] { return LoggedTrials() > before + 1; });
    for (const pid_t pid : sandbox.Processes()) {
      if (TryReadFile(fmt::format("/proc/{}/comm", pid)) == "tiletune-worker\n") kill(pid, signal);
    }
  }
  WaitUntil([&, before = LoggedTrials()] { return LoggedTrials() > before + 1; });
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});
}

TEST_CASE("a unit that cannot run anything, or has to rest, leaves its work to the others",
          "[slow]") {
  const Sandbox sandbox;
  const MadeUpSys sys;
#ifdef TILETUNE_SANITIZED
  const bool is_broken = false;  // A sanitized worker has no cap on its memory.
#else
  const bool is_broken = GENERATE(true, false);
#endif
  if (!is_broken) sys.SetBattery(1, "Discharging");
  // With so little memory, a worker cannot map any buffer.
  WriteFile("worker.sh", fmt::format("exec {} {}", ShellQuote(BuiltProgram("tiletune-worker")),
                                     is_broken ? "1000000" : "$1"));
  const ListeningAgent a("a", {"--root", "root", "--worker", "sh", "worker.sh"});
  std::filesystem::copy("root", "full", std::filesystem::copy_options::recursive);
  std::filesystem::remove_all("full/sys/class/power_supply");
  const ListeningAgent b("b", {"--root", "full"});
  const auto row = TiletuneJson(kTune + kBoth + " --trials 12")["results"][0];
  CHECK(row["failures"].empty());
  CHECK(row["trials_by_unit"] == nlohmann::json{{b.address, 12}});
}

TEST_CASE("a second tuner waits its turn and is told so, until the first dies or falls silent",
          "[slow]") {
  const Sandbox sandbox;
  const int signal = GENERATE(SIGKILL, SIGSTOP);
  // Only silence needs the lease to expire.
  const ListeningAgent a("a", {"--lease-seconds", signal == SIGSTOP ? "3" : "3000"});
  Process first(Endless(" --agent a/agent.json"));
  WaitUntil([] { return LoggedTrials() > 0; });
  Process second(TiletuneCommand(kTune + " --agent a/agent.json --trials 3 --db second.db"));
  second.WaitUntilItSays("waiting for our turn");
  CHECK_THAT(second.Errors(), Says("in use by") && Says("(process "));
  WaitUntil([before = LoggedTrials()] { return LoggedTrials() > before + 5; });
  CHECK(Sql("SELECT config AS x FROM trials", "second.db").empty());
  CHECK(Tiletune("devices --agent a/agent.json").status == 0);

  first.Signal(signal);
  CHECK(second.Wait().status == 0);
  if (signal != SIGSTOP) return;
  first.Signal(SIGCONT);
  WaitUntil([before = LoggedTrials()] { return LoggedTrials() > before + 2; });
  CHECK(Sql("SELECT DISTINCT outcome AS x FROM trials") == Words{"ok"});
}

TEST_CASE("a name with several addresses is as many agents, and an agent counts only once") {
  const Sandbox sandbox;
  const ListeningAgent a("a", {"--listen", "127.0.0.2:0"});
  const std::string port = a.address.substr(a.address.find(':'));
  std::filesystem::copy("a", "b");
  const ListeningAgent b("b", {"--listen", "127.0.0.3" + port});
  WriteFile("hosts", "127.0.0.2 rack.test first.test\n127.0.0.3 rack.test\n");
  const Variable preload("LD_PRELOAD", "libnss_wrapper.so");
  const Variable shallow("NSS_WRAPPER_DISABLE_DEEPBIND", "1");  // The sanitizers refuse that.
  const Variable hosts("NSS_WRAPPER_HOSTS", std::filesystem::absolute("hosts"));
  const std::string agents =
      " --credentials a/agent.json --agent rack.test" + port + " --agent first.test" + port;
  CHECK(TiletuneJson("devices" + agents)["clusters"].size() ==
        2 * TiletuneJson("devices")["clusters"].size());
  const auto shares = TiletuneJson(kTune + " --trials 20" + agents)["results"][0]["trials_by_unit"];
  CHECK(shares.value(a.address, 0) * shares.value(b.address, 0) > 0);
}

TEST_CASE("shards cover a list exactly once, whether they are counted from 0 or from 1") {
  const Sandbox sandbox;
  const int first = GENERATE(0, 1);
  Words seen;
  for (const int index : {first, first + 1, first + 2}) {
    const std::string list = index == 1 ? "1/2/3/4" : "4/2/1/3";
    const auto tuned = TiletuneJson(
        fmt::format("tune dense:m={},n=1,k=1 --check-only --trials 1 --shard {}/3", list, index));
    CHECK(tuned["results"].size() == (index == 1 ? 2 : 1));
    for (const auto& row : tuned["results"])
      seen.push_back(row["workload"].get<std::string>().substr(6, 3));
  }
  std::ranges::sort(seen);
  CHECK(seen == Words{"m=1", "m=2", "m=3", "m=4"});
  CHECK(TiletuneJson("tune dense:m=1,n=1,k=1 --shard 2/2")["results"].empty());
  for (const char* bad : {"3/2", "1", "1/0", "a/b", "1/2/3"}) {
    CHECK(Tiletune("tune dense:m=1,n=1,k=1 --shard", {bad}).status == 2);
  }
}

}  // namespace
}  // namespace tiletune
