// Asking the log.

#include "common/files.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/made_up_log.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

const std::string kSmall = "packed_dense:m=8,n=16,k=32";
const std::string kLarge = "packed_dense:m=128,n=256,k=512";
const DeviceFacts kOther = MadeUpBoard("other", 1'500'000);

Words Column(const nlohmann::json& rows, const std::string& field) {
  Words values;
  for (const auto& row : rows) values.push_back(row[field]);
  return values;
}

TEST_CASE("best filters by workload, device and threads, as a table, JSON or CSV") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask(kSmall), {.gflops = 1});
  LogMadeUpSearch("tiletune.db", MadeUpTask(kLarge), {.gflops = 2});
  LogMadeUpSearch("tiletune.db", MadeUpTask(kLarge, MadeUpBoard("board"), 2), {.gflops = 4});
  LogMadeUpSearch("tiletune.db", MadeUpTask(kLarge, kOther), {.gflops = 8});
  const auto speeds = [](const std::string& filter) {
    const auto rows = TiletuneJson("best " + filter)["results"];
    long sum = 0;
    for (const auto& row : rows) sum += std::lround(row["gflops"].get<double>());
    return sum;
  };
  CHECK(speeds("") == 15);
  CHECK(speeds(kLarge) == 14);
  CHECK(speeds("--device board/cpu") == 7);
  CHECK(speeds("--threads 1") == 11);
  CHECK(speeds(kLarge + " --device board/cpu --threads 2") == 4);
  CHECK_THAT(Tiletune("best --device other/cpu").out, Says("8.00") && Says(MadeUpConfig(9)));

  const Words lines = Split(Tiletune("best --device other/cpu --csv").out, '\n');
  CHECK(lines[0].starts_with("workload,device,threads,isa,cache,config,seconds,"));
  CHECK(lines[1].starts_with(
      fmt::format(R"("{}",other/cpu,1,neon,warm,"{}",)", kLarge, MadeUpConfig(9))));

  const Finished absent = Tiletune("best " + kSmall + " --threads 2");
  CHECK(absent.status == 1);
  CHECK_THAT(absent.err, Says("tuned only for board/cpu (neon, 1 thread"));
  CHECK(Tiletune("best --device nobody/cpu").status == 1);
  CHECK_THAT(Tiletune("best --device other").err, Says("use --device other/cpu"));
}

TEST_CASE("the nearest shape's config is offered as not measured, and it runs") {
  const Sandbox sandbox;
  TiletuneJson("tune packed_dense:m=96,n=128,k=64 packed_dense:m=1,n=16,k=900 --trials 4");
  const std::string wanted = "packed_dense:m=50,n=70,k=30";
  CHECK(Tiletune("best " + wanted).status == 1);
  const auto offer = TiletuneJson("best --nearest " + wanted)["results"][0];
  CHECK(offer["workload"] == wanted);
  CHECK(offer["nearest"] == "packed_dense:m=96,n=128,k=64");
  CHECK(offer["measured"] == false);
  CHECK(offer["seconds"].is_null());
  CHECK(TiletuneJson("run " + wanted, {"--config", offer["config"]})["config"] == offer["config"]);
  CHECK_THAT(Tiletune("best --nearest " + wanted).out, Says("not measured"));
  CHECK(TiletuneJson("best --nearest packed_dense:m=1,n=16,k=900")["results"][0]["measured"]);
}

TEST_CASE("another device's record is not applied, and a note says why") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask(kSmall));
  WriteFile("board.json", ToSnapshot(MadeUpBoard("board")));
  WriteFile("other.json", ToSnapshot(kOther));
  const auto show = [](const std::string& snapshot) {
    return Tiletune("show " + kSmall + " --json --snapshot " + snapshot);
  };
  CHECK(show("board.json").Json()["config_source"] == "log");
  const Finished elsewhere = show("other.json");
  CHECK(elsewhere.Json()["config_source"] == "default");
  CHECK_THAT(elsewhere.err, Says("tuned only for board/cpu"));
}

TEST_CASE("export needs only the log, and does not guess between devices") {
  const Sandbox sandbox;
  const std::string tune = "tune " + kSmall + " --trials 2";
  {
    Words options = Emulated("cortex-a53", "tiletune-worker");
    options.insert(options.begin(), {"--label", "phone", "--worker"});
    const ListeningAgent phone("state", options);
    TiletuneJson(tune, {"--agent", phone.pairing_file});
  }
  const std::string command = "export " + kSmall + " --name k -o out --require-tuned";
  CHECK(TiletuneJson(command)["device"] == "phone/cpu");

  const std::string here = TiletuneJson(tune)["results"][0]["device"];
  const Finished unsure = Tiletune(command);
  CHECK(unsure.status == 2);
  CHECK_THAT(unsure.err, Says("--device phone/cpu") && Says("--device " + here));
  CHECK(TiletuneJson(command + " --device phone/cpu")["device"] == "phone/cpu");
}

TEST_CASE("a regression is a slowdown beyond both the limit and the noise") {
  const Sandbox sandbox;
  const std::vector<MadeUpSearch> tonight = {
      {.gflops = 12}, {.gflops = 9.7}, {.gflops = 8}, {.gflops = 8, .noise = 0.5}};
  for (size_t i = 0; i < tonight.size(); ++i) {
    const Task task = MadeUpTask(fmt::format("dense:m={},n=8,k=8", i + 1));
    LogMadeUpSearch("old.db", task, {.gflops = 10});
    LogMadeUpSearch("tiletune.db", task, tonight[i]);
  }
  const Finished usual = Tiletune("best --baseline old.db --max-regression 5% --json");
  CHECK(usual.status == 1);
  CHECK(Column(usual.Json()["regressions"], "workload") == Words{"dense:m=3,n=8,k=8"});
  CHECK(usual.Json()["regressions"][0]["slowdown"] == Approx(0.25));
  CHECK_THAT(usual.err, Says("1 more did, but within the noise"));
  CHECK_THAT(Tiletune("best --baseline old.db --max-regression 2%").out,
             Says("m=2,") && Says("25.0%") && !Says("m=1,"));
  CHECK(Tiletune("best --baseline old.db --max-regression 30%").status == 0);
  CHECK(Tiletune("best dense:m=1/2,n=8,k=8 --baseline old.db").status == 0);
  CHECK(Tiletune("best dense:m=1/99,n=8,k=8 --baseline old.db").status == 1);

  LogMadeUpSearch("old.db", MadeUpTask(kSmall));
  const Finished lacking = Tiletune("best --baseline old.db --max-regression 30% --json");
  CHECK(lacking.status == 1);
  CHECK(lacking.Json()["missing"] == Words{kSmall});
}

TEST_CASE("remeasuring times the winners again, and searches for nothing", "[slow]") {
  const Sandbox sandbox;
  const auto tuned = TiletuneJson("tune dense:m=8/9,n=16,k=32 --trials 5")["results"];
  std::filesystem::copy_file("tiletune.db", "old.db");
  CHECK_THAT(Tiletune("best --baseline old.db").err, Says("run tune --remeasure"));
  // As if the device had been ten times as fast.
  Sql("UPDATE measurements SET seconds = seconds / 10, seconds_low = seconds_low / 10, "
      "seconds_high = seconds_high / 10",
      "old.db");

  const auto again = TiletuneJson("tune --remeasure")["results"];
  REQUIRE(Column(again, "workload") == Column(tuned, "workload"));
  for (size_t i = 0; i < again.size(); ++i) {
    CHECK(again[i]["config"] == tuned[i]["config"]);
    CHECK(again[i]["device"] == tuned[i]["device"]);
    CHECK(again[i]["measured_at"] > tuned[i]["measured_at"]);
    CHECK(again[i]["trials"] == 5);
    CHECK(again[i]["new_trials"] == 0);
  }
  CHECK(Sql("SELECT DISTINCT device AS x FROM best_configs") ==
        Words{tuned[0]["device"].get<std::string>()});
  CHECK(Tiletune("best --baseline old.db --json").Json()["regressions"].size() == 2);
  CHECK(Tiletune("tune dense:m=10,n=16,k=32 --remeasure").status == 1);
}

TEST_CASE("remeasuring covers every setting that the agents offer, and names the rest", "[slow]") {
  const Sandbox sandbox;
  for (const char* options : {"", " --isa sse4", " --cache cold"})
    TiletuneJson("tune " + kSmall + " --trials 1" + options);
  LogMadeUpSearch("tiletune.db", MadeUpTask(kLarge, kOther));
  const Finished all = Tiletune("tune --remeasure --json");
  CHECK(all.status == 0);
  CHECK(all.Json()["results"].size() == 3);
  CHECK_THAT(all.err, Says("no agent has it: other/cpu"));
  CHECK(Column(TiletuneJson("tune --remeasure --isa sse4")["results"], "isa") == Words{"sse4"});
  CHECK_THAT(Tiletune("best").err, Says("--cache cold"));
}

TEST_CASE("the queries in the manual work") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask(kSmall), {.noise = 0.5, .message = "why"});
  const std::string page = ReadFile(TEST_SOURCES "/../docs/reference/log.md");
  const size_t start = page.find("```sql") + 6;
  Words queries = Split(page.substr(start, page.find("```", start) - start), ';');
  queries.pop_back();
  REQUIRE(!queries.empty());
  for (const std::string& query : queries)
    CHECK(Sql("SELECT count(*) AS x FROM (" + query + ")") == Words{"1"});
}

TEST_CASE("a name that a spreadsheet would run or split stays text in CSV") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask(kSmall));
  Sql(R"(UPDATE comparisons SET unit = '=cmd|"x",y')");
  CHECK_THAT(Tiletune("best --csv").out, Says(R"(,"'=cmd|""x"",y",)"));
}

}  // namespace
}  // namespace tiletune
