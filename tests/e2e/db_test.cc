// Merging, checking and pruning logs, and what happens to them under stress.

#include <list>
#include <set>

#include "common/files.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/made_up_log.h"
#include "tests/support/shell.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"

namespace tiletune {
namespace {

const std::string kWorkload = "dense:m=8,n=16,k=32";
constexpr size_t kPageBytes = 4096;

std::string Dump(const std::string& log) {
  return Succeed(TiletuneCommand("db export --db " + log));
}

Words Outcomes(const std::string& log) {
  return Sql("SELECT workload || config || outcome AS x FROM trials ORDER BY 1", log);
}

TEST_CASE("logs merge to the same in either order, and merging again changes nothing") {
  const Sandbox sandbox;
  LogMadeUpSearch("a.db", MadeUpTask(kWorkload), {.trials = 10, .message = "a stray write"});
  LogMadeUpSearch("b.db", MadeUpTask(kWorkload), {.trials = 10, .gflops = 7, .first_trial = 6});
  LogMadeUpSearch("b.db", MadeUpTask(kWorkload, MadeUpBoard("other", 1)), {.trials = 3});
  const std::string untouched = ReadFile("a.db");

  const auto merged = TiletuneJson("db merge a.db b.db --db ab.db");
  CHECK(merged["unsettled"] == 1);
  TiletuneJson("db merge b.db a.db --db ba.db");
  CHECK(Outcomes("ab.db").size() == 18);
  const auto lines = [](const std::string& log) {
    const Words all = Split(Dump(log), '\n');
    return std::multiset(all.begin(), all.end());
  };
  CHECK(lines("ab.db") == lines("ba.db"));
  CHECK(TiletuneJson("best --db ab.db") == TiletuneJson("best --db ba.db"));
  // It passed in one log, and was caught out in the other.
  CHECK(Sql("SELECT config AS x FROM trials WHERE outcome = 'crash'", "ba.db") ==
        Words{MadeUpConfig(7)});

  const std::string once = Dump("ab.db");
  CHECK_THAT(Tiletune("db merge a.db b.db ba.db ab.db --db ab.db").out, Says("nothing is new"));
  CHECK(Dump("ab.db") == once);
  CHECK(ReadFile("a.db") == untouched);
  // Not before its winners have raced.
  TiletuneJson("db prune --keep 1 --db ab.db");
  CHECK(Sql("SELECT count(*) AS x FROM trials WHERE device = 'board/cpu'", "ab.db") == Words{"15"});
}

TEST_CASE("a merge that fails on its last file takes in nothing") {
  const Sandbox sandbox;
  int boards = 0;
  for (const char* log : {"tiletune.db", "good.db", "bad.db"})
    LogMadeUpSearch(log, MadeUpTask(kWorkload, MadeUpBoard(log, ++boards)));
  Sql(GENERATE("UPDATE measurements SET seconds = -1 WHERE rowid = 9",
               "DELETE FROM trial_outcomes WHERE rowid = 3", "DELETE FROM measurements",
               "PRAGMA user_version = 999"),
      "bad.db");
  const std::string before = Dump("tiletune.db");
  CHECK(Tiletune("db merge good.db bad.db").status == 2);
  CHECK(Dump("tiletune.db") == before);
  CHECK(Tiletune("db check --db bad.db").status != 0);
}

TEST_CASE("after a merge, tune races the two logs' winners and tries nothing new", "[slow]") {
  const Sandbox sandbox;
  for (const char* rows : {"2", "3"})
    TiletuneJson(fmt::format("tune {0} --trials 2 --pin tile_m={1} --db {1}.db", kWorkload, rows));
  TiletuneJson("db merge 2.db 3.db");
  CHECK(TiletuneJson("tune " + kWorkload + " --trials 4")["results"][0]["new_trials"] == 0);
  CHECK(Sql("SELECT count(*) AS x FROM comparisons WHERE is_final") == Words{"3"});
  CHECK(TiletuneJson("db merge 2.db 3.db")["unsettled"] == 0);
}

TEST_CASE("eight tuners write one new log at once", "[slow]") {
  const Sandbox sandbox;
  const bool is_on_network = GENERATE(false, true);
  const Variable preload("LD_PRELOAD", is_on_network ? NETWORK_DISK : "");
  std::list<Process> tuners;
  for (int i = 1; i <= 8; ++i)
    tuners.emplace_back(TiletuneCommand(fmt::format("tune dense:m={}/9,n=32,k=32 --trials 4", i)));
  for (Process& tuner : tuners) {
    const Finished finished = tuner.Wait();
    INFO(finished.err);
    CHECK(finished.status == 0);
  }
  CHECK(Sql("SELECT count(*) AS x FROM trials WHERE workload NOT LIKE '%m=9,%'") == Words{"32"});
  CHECK(TiletuneJson("best")["results"].size() == 9);
  CHECK(TiletuneJson("db check")["ok"]);
  // This byte of the header is 2 with a write-ahead log, which a network file system cannot share.
  CHECK(ReadFile("tiletune.db").at(18) == (is_on_network ? 1 : 2));
}

TEST_CASE("a commit that was cut short is undone in a log, and not in another program's file") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask(kWorkload));
  const Words before = Outcomes("tiletune.db");
  WriteFile("killed.py", R"(import os, sqlite3, sys
file = sqlite3.connect(sys.argv[1], isolation_level=None)
file.executescript("""PRAGMA journal_mode = DELETE; PRAGMA cache_size = 1;
  CREATE TABLE ballast (x); BEGIN; INSERT INTO ballast VALUES (zeroblob(1000000));""")
os._exit(0))");
  for (const std::string& file : Words{"tiletune.db", "other.db"}) {
    REQUIRE(Process({"python3", "killed.py", file}).Wait().status == 0);
    REQUIRE(std::filesystem::exists(file + "-journal"));
  }
  CHECK(TiletuneJson("best")["results"].size() == 1);
  CHECK_FALSE(std::filesystem::exists("tiletune.db-journal"));
  CHECK(Outcomes("tiletune.db") == before);

  const std::string other = ReadFile("other.db");
  CHECK_THAT(Process(TiletuneCommand("best --db other.db")).Wait().err, Says("not a tiletune log"));
  CHECK(ReadFile("other.db") == other);
}

TEST_CASE("a disk that fills gives a clear error, and loses no earlier record", "[slow]") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask(kWorkload));
  LogMadeUpSearch("large.db", MadeUpTask("dense:m=1,n=2,k=3"), {.trials = 1000});
  const ListeningAgent agent("state");
  const Words before = Outcomes("tiletune.db");
  // No file of the tuner's may pass 200 KiB.
  const auto cramped = [](const std::string& line) {
    Words command = TiletuneCommand(line);
    command.insert(command.begin(), {"prlimit", "--fsize=204800"});
    return Process(command).Wait();
  };
  const std::string tune = "tune dense:m=9,n=32,k=32 --trials 20 --agent " + agent.pairing_file;
  for (const std::string& line : Words{"db merge large.db", tune}) {
    const Finished finished = cramped(line);
    CHECK(finished.status == 1);
    CHECK_THAT(finished.err, Says("disk is full") && Says("earlier records are kept"));
    CHECK(TiletuneJson("db check")["ok"]);
    CHECK(std::ranges::includes(Outcomes("tiletune.db"), before));
  }
  CHECK(TiletuneJson(tune)["results"][0]["trials"] == 20);

  WriteFile("out.jsonl", "the last export");
  CHECK(cramped("db export --db large.db -o out.jsonl").status != 0);
  CHECK(ReadFile("out.jsonl") == "the last export");
}

TEST_CASE("a damaged log is named as such, left as it is, and salvaged") {
  const Sandbox sandbox;
  for (int m = 1; m <= 6; ++m)
    LogMadeUpSearch("whole.db", MadeUpTask(fmt::format("dense:m={},n=8,k=8", m)), {.trials = 100});
  std::string bytes = ReadFile("whole.db");
  const size_t late_page = bytes.size() / kPageBytes * 3 / 4 * kPageBytes;
  SECTION("cut short") { bytes.resize(late_page); }
  SECTION("overwritten") { bytes.replace(late_page, 8 * kPageBytes, 8 * kPageBytes, 'x'); }
  WriteFile("tiletune.db", bytes);

  const Finished checked = Tiletune("db check");
  CHECK(checked.status == 1);
  CHECK_THAT(checked.err, Says("db merge --salvage"));
  for (const char* command : {"db export -o out.jsonl", "db prune", "db merge tiletune.db --db x"})
    CHECK_THAT(Tiletune(command).err, Says("damaged"));

  CHECK_THAT(Tiletune("db merge --salvage --db saved.db tiletune.db").err, Says("left behind"));
  CHECK(ReadFile("tiletune.db") == bytes);
  CHECK(TiletuneJson("db check --db saved.db")["trials"] >= 400);
  const std::string early = "dense:m=1/2/3/4,n=8,k=8 --db ";
  CHECK(BestTimes(early + "saved.db") == BestTimes(early + "whole.db"));
}

TEST_CASE("trials whose device, task or run is lost are salvaged once it has been tuned again") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask(kWorkload), {.trials = 30});
  const std::string table = GENERATE("snapshots", "tasks", "runs");
  const size_t page =
      std::stoul(Sql("SELECT rootpage AS x FROM sqlite_schema WHERE name = '" + table + "'")[0]);
  WriteFile("tiletune.db",
            ReadFile("tiletune.db").replace((page - 1) * kPageBytes, kPageBytes, kPageBytes, 0));
  const std::string salvage = "db merge --salvage tiletune.db --db saved.db";
  const Finished first = Tiletune(salvage);
  CHECK(first.status == 1);
  CHECK_THAT(first.err, Says("salvage again"));
  LogMadeUpSearch("saved.db", MadeUpTask(kWorkload), {.trials = 2});
  CHECK(Tiletune(salvage).status == 0);
  CHECK(TiletuneJson("db check --db saved.db")["trials"] == 30);

  std::filesystem::resize_file("tiletune.db", kPageBytes);
  CHECK_THAT(Tiletune(salvage).err, Says("restore a copy"));
  std::filesystem::resize_file("tiletune.db", 0);
  CHECK_THAT(Tiletune("db check").err, Says("restore a copy"));
}

TEST_CASE("pruning keeps the best configs and the kernels that were caught out") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask("dense:m=1,n=1,k=1"), {.trials = 5});
  Sql("UPDATE tasks SET generator = 0");
  LogMadeUpSearch("tiletune.db", MadeUpTask(kWorkload), {.trials = 200, .message = "why"});
  const auto best = BestTimes(kWorkload);
  const std::string before = Dump("tiletune.db");
  CHECK(TiletuneJson("db prune --keep 10 --dry-run")["trials"] == 5 + 200 - 10 - 28);
  CHECK(Dump("tiletune.db") == before);

  const auto light = TiletuneJson("db prune");
  CHECK(light["tasks"] == 1);
  CHECK(light["bytes_after"] < light["bytes_before"]);
  CHECK(Sql("SELECT count(*) AS x FROM trials WHERE seconds > 0") == Words{"172"});
  TiletuneJson("db prune --keep 10");
  CHECK(Sql("SELECT outcome || count(*) AS x FROM trials GROUP BY outcome") ==
        Words{"crash28", "ok10"});
  CHECK(BestTimes() == best);
  CHECK(TiletuneJson("db check")["ok"]);
  CHECK(Sql("SELECT task_id AS x FROM unsettled_tasks").empty());
}

// Each holds the same two searches, with as much of them as its format could.
TEST_CASE("a log of every format opens whole, to read, to merge and to write") {
  const Sandbox sandbox;
  const size_t format = kOldestLogFormat + GENERATE(range(size_t{0}, Migrations().size()));
  const std::string bytes = ReadFile(fmt::format(TEST_SOURCES "/e2e/logs/format{}.db", format));
  WriteFile("old.db", bytes);
  WriteFile("tiletune.db", bytes);
  const std::string columns = "workload || device || config || ifnull(seconds, '') || measured_at";
  const auto views = [&](const std::string& log) {
    return Sql(fmt::format("SELECT {0} || outcome || detail AS x FROM trials UNION ALL "
                           "SELECT {0} FROM best_configs ORDER BY 1",
                           columns),
               log);
  };
  const Words rows = views("tiletune.db");
  REQUIRE(rows.size() == 12 + 2);

  CHECK(TiletuneJson("db check --db old.db") ==
        nlohmann::json{{"ok", true}, {"format", format}, {"trials", 12}, {"problems", Words()}});
  TiletuneJson("db merge old.db --db merged.db");
  CHECK(views("merged.db") == rows);
  CHECK(ReadFile("old.db") == bytes);

  TiletuneJson("db merge old.db");
  CHECK(TiletuneJson("db check")["format"] == kOldestLogFormat + Migrations().size() - 1);
  CHECK(views("tiletune.db") == rows);
  CHECK(Dump("tiletune.db") == Dump("old.db"));
}

}  // namespace
}  // namespace tiletune
