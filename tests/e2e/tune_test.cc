#include <csignal>

#include "common/files.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

const std::string kWorkload = "packed_dense:m=24,n=40,k=56";

// Eight configs: three splits of two values, with every other knob pinned to its default.
std::string EightConfigs() {
  std::string options =
      " --split tile_m:values=2/4 --split tile_n:values=4/8 --split tile_k:values=4/8";
  const auto spaces = TiletuneJson("space " + kWorkload);
  for (const std::string& setting : Split(spaces["spaces"][0]["default"].get<std::string>(), ',')) {
    if (!setting.starts_with("tile_")) options += " --pin " + setting;
  }
  return options;
}

TEST_CASE("tune logs every trial, and best, run and the views agree with it", "[slow]") {
  const Sandbox sandbox;
  const auto row = TiletuneJson("tune " + kWorkload + " --trials 12")["results"][0];
  CHECK(row["workload"] == kWorkload);
  CHECK(row["trials"] == 12);
  CHECK(row["failures"].empty());
  CHECK(row["threads"] == 1);
  CHECK(row["cache"] == "warm");
  CHECK(row["seconds_low"] <= row["seconds"]);
  CHECK(row["seconds"] <= row["seconds_high"]);
  CHECK(row["seconds"] <= row["default_seconds"]);
  CHECK(row["pack_seconds"] > 0);
  CHECK(row["gflops"].get<double>() ==
        Approx(2 * 24 * 40 * 56 / row["seconds"].get<double>() / 1e9));
  CHECK(sandbox.Files() == Words{"tiletune.db"});

  const auto best = TiletuneJson("best " + kWorkload, {"--device", row["device"]})["results"][0];
  for (const auto& [field, value] : best.items()) CHECK(value == row[field]);
  const auto run = TiletuneJson("run " + kWorkload);
  CHECK(run["config"] == row["config"]);
  CHECK(run["config_source"] == "log");
  CHECK(Sql("SELECT count(DISTINCT config) AS x FROM trials WHERE seconds > 0") == Words{"12"});
  CHECK(Sql("SELECT config AS x FROM best_configs") == Words{row["config"]});
}

TEST_CASE("the summary ends with an export command that works") {
  const Sandbox sandbox;
  const Finished tuned =
      Tiletune("tune " + kWorkload + " --trials 3 --isa sse4", {"--db", "Bo's log.db"});
  CHECK_THAT(tuned.out, Says("tile_m=") && Says("GFLOP/s") && Says("over the default") &&
                            Says("failures  none"));
  CHECK(tuned.err.find_first_of("\r\x1b") == std::string::npos);
  const std::string marker = "To export: tiletune";
  const std::string command = tuned.out.substr(tuned.out.find(marker) + marker.size());
  Succeed({"sh", "-c", "\"$0\"" + command, BuiltProgram("tiletune")});
  CHECK_THAT(ReadFile("matmul/matmul.json"), Says(R"("config_source": "log")") && Says("sse4"));
}

TEST_CASE("on a terminal the progress is one line, rewritten in place") {
  const Sandbox sandbox;
  setenv("TERM", "xterm", 1);
  const Finished tuned = Process(TiletuneCommand("tune " + kWorkload + " --trials 5"), true).Wait();
  CHECK_THAT(tuned.err, Says("\r\x1b[K  1 trial, best ") && Says(" s left"));
}

TEST_CASE("one trial measures the default") {
  const Sandbox sandbox;
  const auto row = TiletuneJson("tune " + kWorkload + " --trials 1",
                                {"--strategy", GENERATE("grid", "random")})["results"][0];
  CHECK(row["config"] == TiletuneJson("run " + kWorkload + " --db none.db")["config"]);
  CHECK(row["seconds"] == row["default_seconds"]);
}

TEST_CASE("a hundred trials on eight configs end after eight") {
  const Sandbox sandbox;
  const std::string options = EightConfigs();
  CHECK(TiletuneJson("space " + kWorkload + options)["spaces"][0]["size"] == 8);
  CHECK(TiletuneJson("tune " + kWorkload + options + " --trials 100")["results"][0]["trials"] == 8);
}

TEST_CASE("configs that compile to the same code are measured once, in this run or the next") {
  const Sandbox sandbox;
  // No tile can be taller than the 2 rows that there are.
  std::string tune =
      "tune packed_dense:m=2,n=8,k=8 --split tile_m:values=1/2/16/64 --strategy grid";
  for (const char* pin : {"tile_n=8", "tile_k=4", "group=1", "prefetch=none"})
    tune += fmt::format(" --pin {}", pin);
  TiletuneJson(tune + " --trials 3");
  CHECK(TiletuneJson(tune + " --trials 9")["results"][0]["trials"] == 4);
  CHECK(Sql("SELECT count(*) AS x FROM comparisons WHERE NOT is_final") == Words{"2"});
  CHECK(Sql("SELECT count(seconds) || ' ' || count(DISTINCT seconds) AS x FROM trials WHERE config "
            "NOT LIKE 'tile_m=1,%'") == Words{"3 1"});
  CHECK(Sql("SELECT count(*) AS x FROM trials WHERE detail LIKE 'the same code as tile_m=%'") ==
        Words{"2"});
}

TEST_CASE("cold weights have records of their own") {
  const Sandbox sandbox;
  const Finished tuned = Tiletune("tune " + kWorkload + " --trials 3 --cache cold");
  CHECK_THAT(tuned.out, Says("cold weights") && Says("--cache cold"));
  CHECK(TiletuneJson("run " + kWorkload + " --cache cold")["config_source"] == "log");
  const Finished warm = Tiletune("run " + kWorkload + " --json");
  CHECK(warm.Json()["config_source"] == "default");
  CHECK_THAT(warm.err, Says("--cache cold"));
  CHECK(Sql("SELECT DISTINCT cache AS x FROM trials") == Words{"cold"});
}

TEST_CASE("a total time gives every workload a result, and the most to the one that runs most",
          "[slow]") {
  const Sandbox sandbox;
  WriteFile("net.csv", "m,n,k,count\n33,35,37,0\n33,37,35,1000000\n");
  const auto rows = TiletuneJson("tune net.csv --total-time 4s")["results"];
  REQUIRE(rows.size() == 2);
  for (const auto& row : rows) CHECK(row["is_final"] == true);
  CHECK(rows[0]["trials"] <= rows[1]["trials"]);
  CHECK(TiletuneJson("tune net.csv --total-time 1ms --db brief.db")["results"][1]["trials"] == 1);
  CHECK(TiletuneJson(
            "tune net.csv --total-time 1h --trials 5 --db capped.db")["results"][0]["trials"] == 5);
  CHECK(Tiletune("tune net.csv --total-time 1s --time 1s").status == 2);
  WriteFile("net.csv", "m,n,k,count\n1,1,1,often\n");
  CHECK_THAT(Tiletune("tune net.csv").err, Says("row 2, column 4 (count): 'often'"));
}

TEST_CASE("check-only checks the whole space, and neither times nor logs") {
  const Sandbox sandbox;
  const auto row =
      TiletuneJson("tune " + kWorkload + EightConfigs() + " --check-only")["results"][0];
  CHECK(row["trials"] == 8);
  CHECK(row["failures"].empty());
  CHECK(row["seconds"].is_null());
  CHECK(sandbox.Files().empty());
}

TEST_CASE("with no budget a search stops by itself, and the same command then passes over it") {
  const Sandbox sandbox;
  const std::string command = "tune " + kWorkload + EightConfigs();
  const auto first = TiletuneJson(command)["results"][0];
  const auto second = TiletuneJson(command)["results"][0];
  CHECK(first["new_trials"] == 8);
  CHECK(second["new_trials"] == 0);
  CHECK(second["measured_at"] == first["measured_at"]);
  CHECK(TiletuneJson("tune " + kWorkload + " --time 200ms")["results"][0]["trials"] > 8);
}

TEST_CASE("a search that is interrupted or killed leaves nothing behind, and carries on",
          "[slow]") {
  const Sandbox sandbox;
  const auto [signal, status] = GENERATE(table<int, int>({{SIGINT, 130}, {SIGKILL, 137}}));
  Process tuner(TiletuneCommand("tune " + kWorkload + " --trials 100000"));
  WaitUntil([] { return LoggedTrials() >= 5; });
  const Words seen = Sql("SELECT config AS x FROM trials");
  tuner.Signal(signal);
  CHECK(tuner.Wait().status == status);
  WaitUntil([&] { return sandbox.Processes().empty(); });
  for (const std::string& file : sandbox.Files()) CHECK(file.starts_with("tiletune.db"));
  CHECK(TiletuneJson("best")["results"][0]["is_final"] == false);

  const Words kept = Sql("SELECT config AS x FROM trials");
  REQUIRE(kept.size() >= seen.size());
  CHECK(Words(kept.begin(), kept.begin() + std::ssize(seen)) == seen);
  const auto row = TiletuneJson("tune " + kWorkload,
                                {"--trials", std::to_string(kept.size() + 4)})["results"][0];
  CHECK(row["new_trials"] == 4);
  CHECK(row["is_final"] == true);
  CHECK(Sql("SELECT count(*) AS x FROM trials GROUP BY run_id ORDER BY min(measured_at)") ==
        Words{std::to_string(kept.size()), "4"});
}

TEST_CASE(
    "a pinned search says when the best lies outside it, and does not lend its default to others",
    "[slow]") {
  const Sandbox sandbox;
  const std::string usual =
      TiletuneJson("tune " + kWorkload + " --trials 1")["results"][0]["config"];
  const Finished pinned =
      Tiletune("tune " + kWorkload + " --trials 2 --pin tile_m=1 --pin tile_n=1");
  CHECK_THAT(pinned.err, Says("other --pin or --split"));
  const auto again = TiletuneJson("tune " + kWorkload + " --trials 2")["results"][0];
  CHECK(again["config"] == usual);
  CHECK(again["default_seconds"] == again["seconds"]);
  CHECK(Tiletune("best --device cpu:1").status == 2);
}

TEST_CASE("best names what is missing, and reading never makes or changes a log") {
  const Sandbox sandbox;
  const Finished nothing = Tiletune("best " + kWorkload + " --json");
  CHECK(nothing.status == 1);
  CHECK(nothing.Json()["missing"] == Words{kWorkload});
  CHECK(sandbox.Files().empty());

  TiletuneJson("tune " + kWorkload + " --trials 1");
  std::filesystem::permissions("tiletune.db", std::filesystem::perms::owner_read);
  const std::string before = ReadFile("tiletune.db");
  for (const char* command : {"best ", "run ", "show ", "space "})
    TiletuneJson(command + kWorkload);
  const Finished refused = Tiletune("tune " + kWorkload);
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, Says("read-only"));
  CHECK(ReadFile("tiletune.db") == before);
  CHECK(sandbox.Files() == Words{"tiletune.db"});
}

}  // namespace
}  // namespace tiletune
