#include "tuner/log/log.h"

#include "common/files.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"

namespace tiletune {
namespace {

const Task kTask{
    ParseOne("dense:m=10,n=10,k=5"),
    {.name = "it's; DROP/cpu", .fingerprint = "f", .target = {.isa = FindIsa("neon")}}};

Comparison Compare(const std::vector<std::pair<std::string, double>>& times, size_t winner,
                   bool is_final) {
  Comparison comparison{.winner = winner, .is_final = is_final};
  for (const auto& [config, seconds] : times)
    comparison.measurements.push_back({config, "hash", {seconds}});
  return comparison;
}

// "a" is lucky once, but "b" wins the finals. "c" crashes.
RunId FillLog(Log& log) {
  RunId run = log.BeginRun(kTask, {});
  log.Append(run, {"a", 1.0}, Compare({{"a", 1e-9}}, 0, false));
  log.Append(run, {"b", 2.0}, Compare({{"b", 3e-6}, {"a", 2e-6}}, 1, false));
  log.Append(run, {"c", Failure{Fault::kCrash, "why"}}, std::nullopt);
  log.AppendFinals(run, Compare({{"a", 2e-6}, {"b", 1e-6}}, 1, true), 3, false);
  return run;
}

TEST_CASE("the latest finals decide the best, never the smallest time") {
  const Sandbox sandbox;
  Log log = Log::ForWriting("tiletune.db");
  const RunId run = FillLog(log);
  CHECK(Sql("SELECT config || ' ' || gflops || ' ' || device AS x FROM best_configs") ==
        Words{"b 1.0 it's; DROP/cpu"});
  CHECK(Sql("SELECT config || outcome || detail || ifnull(seconds, '-') AS x FROM trials") ==
        Words{"aok2.0e-06", "bok1.0e-06", "ccrashwhy-"});
  CHECK(Sql("SELECT journal_mode AS x FROM pragma_journal_mode") == Words{"wal"});

  log.AppendFinals(run, Compare({{"a", 5e-6}, {"b", 6e-6}}, 0, true), 3, false);
  CHECK(log.Best(kTask).value_or(Record()).config == "a");
  log.Append(run, {"a", Failure{Fault::kWrongResult, "caught late"}}, std::nullopt);
  log.Append(run, {"a", 1.0}, std::nullopt);
  CHECK(log.Best(kTask).value_or(Record()).config == "b");
}

TEST_CASE("a duplicate that gets code of its own, as after an upgrade, gets a time of its own") {
  const Sandbox sandbox;
  Log log = Log::ForWriting("tiletune.db");
  const RunId run = FillLog(log);
  const std::string query = "SELECT seconds AS x FROM trials WHERE config = 'd'";
  log.Append(run, {.config = "d", .cost = 2.0, .duplicate_of = "b"}, std::nullopt);
  CHECK(Sql(query) == Words{"1.0e-06"});
  log.Append(run, {"d", 3.0}, Compare({{"d", 4e-6}, {"b", 1e-6}}, 1, false));
  CHECK(Sql(query) == Words{"4.0e-06"});
}

TEST_CASE("timing a winner again changes its time, and overrules no later finals") {
  const Sandbox sandbox;
  Log log = Log::ForWriting("tiletune.db");
  const RunId run = FillLog(log);
  log.AppendRetiming(run, Compare({{"b", 7e-6}, {"a", 2e-6}}, 0, true));
  CHECK(Sql("SELECT config || seconds AS x FROM best_configs") == Words{"b7.0e-06"});
  CHECK(log.IsSettled(kTask, {}));
  // As when the finals are in one copy of the log, and the nightly job in another.
  log.AppendFinals(run, Compare({{"a", 5e-6}, {"b", 6e-6}}, 0, true), 3, false);
  log.AppendRetiming(run, Compare({{"b", 4e-6}}, 0, true));
  CHECK(Sql("SELECT config || seconds AS x FROM best_configs") == Words{"a5.0e-06"});
}

TEST_CASE("another device, thread count or instruction set has its own records") {
  const Sandbox sandbox;
  Log log = Log::ForWriting("tiletune.db");
  FillLog(log);
  std::vector<Task> others(3, kTask);
  others[0].device.fingerprint = "g";
  others[1].device.target.threads = 2;
  others[2].device.target.isa = FindIsa("avx2");
  for (const Task& other : others) CHECK((log.Trials(other).empty() && !log.Best(other)));
}

TEST_CASE("an old log is migrated when written, and left alone when read") {
  const Sandbox sandbox;
  {
    Log log = Log::ForWriting("tiletune.db");
    FillLog(log);
  }
  const std::string before = ReadFile("tiletune.db");
  std::vector<std::string_view> future(Migrations().begin(), Migrations().end());
  future.emplace_back("CREATE TABLE later AS SELECT count(*) AS x FROM trials");

  int64_t seen = 0;
  OpenForReading("tiletune.db", future).Query("SELECT x FROM later", {}, [&](const SqlRow& row) {
    seen = row.Integer("x");
  });
  CHECK(seen == 3);
  CHECK(ReadFile("tiletune.db") == before);
  CHECK(sandbox.Files() == Words{"tiletune.db"});

  future.emplace_back("a script that fails");
  CHECK_THROWS(OpenForWriting("tiletune.db", future));
  CHECK(Log::ForReading("tiletune.db").Trials(kTask).size() == 3);

  future.pop_back();
  OpenForWriting("tiletune.db", future);
  CHECK(Sql("SELECT x FROM later") == Words{"3"});
}

TEST_CASE("a newer log, or a file that is not ours, is refused untouched") {
  const Sandbox sandbox;
  Log::ForWriting("newer.db");
  Sql("PRAGMA user_version = 999", "newer.db");
  Sql("CREATE TABLE recipes (name)", "other.db");
  WriteFile("notes.txt", "These are someone's notes, and no database at all.\n");
  WriteFile("one.txt", "\n");
  const Words files = sandbox.Files();
  for (const std::string& file : files) {
    const std::string before = ReadFile(file);
    const auto advice = Says(file == "newer.db" ? "upgrade tiletune" : "not a tiletune log");
    CHECK_THAT(Complaint([&] { Log::ForWriting(file); }), advice);
    CHECK_THAT(Complaint([&] { Log::ForReading(file); }), advice);
    CHECK(ReadFile(file) == before);
  }
  CHECK(sandbox.Files() == files);
}

TEST_CASE("a log's name is only ever a file's name") {
  const Sandbox sandbox;
  const std::string name = GENERATE(":memory:", "file:a?mode=ro#b %41.db");
  Log::ForWriting(name);
  CHECK(sandbox.Files() == Words{name});
}

TEST_CASE("a median's interval narrows as samples are added") {
  std::vector<double> samples(41);
  std::iota(samples.begin(), samples.end(), 1);
  const Estimate many = Summarize(samples);
  CHECK(std::tie(many.low, many.seconds, many.high) == std::tuple(14, 21, 28));
  const Estimate few = Summarize({4, 1, 3, 2});
  CHECK(std::tie(few.low, few.seconds, few.high) == std::tuple(1, 2.5, 4));
}

}  // namespace
}  // namespace tiletune
