// Logs as JSON Lines: our own, and AutoTVM's.

#include "common/files.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/made_up_log.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

using nlohmann::json;

const std::string kWorkload = "dense:m=8,n=16,k=32";

Words ExportedLines(const std::string& log) {
  Words lines = Split(Succeed(TiletuneCommand("db export --db " + log)), '\n');
  std::erase(lines, "");
  return lines;
}

json AutoTvmLine(const std::string& task, const json& knobs, double seconds, int error = 0) {
  const json arguments = json::parse(
      R"([["TENSOR", [24, 56], "float32"], ["TENSOR", [40, 56], "float32"], null, "float32"])");
  return {{"input", {"llvm", task, arguments, json::object()}},
          {"config", {{"index", 7}, {"entity", knobs}}},
          {"result", {{seconds}, error, 1.5, 1.6e9}},
          {"version", 0.2}};
}

json InFormat01(const json& line) {
  json input = line["input"];
  input.insert(input.end(),
               {json::array(), {{"i", 7}, {"t", "direct"}, {"e", line["config"]["entity"]}}});
  return {{"i", input}, {"r", line["result"]}, {"v", 0.1}};
}

TEST_CASE("a log goes to JSON Lines and back without a change") {
  const Sandbox sandbox;
  TiletuneJson("tune " + kWorkload + " --trials 12");
  LogMadeUpSearch("tiletune.db", MadeUpTask(kWorkload), {.message = "two\nlines, \"é\" \\"});
  TiletuneJson("db export -o a.jsonl");
  TiletuneJson("db import a.jsonl --db copy.db");
  CHECK(ExportedLines("copy.db") == ExportedLines("tiletune.db"));
  CHECK(BestTimes("--db copy.db") == BestTimes());
  const std::string trials =
      "SELECT config || detail || ifnull(seconds, 0) AS x FROM trials ORDER BY 1";
  CHECK(Sql(trials, "copy.db") == Sql(trials));
  CHECK_THAT(Tiletune("db import a.jsonl").out, Says("nothing is new"));
}

TEST_CASE("new work only adds lines, and both sides of a version control merge can be kept") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask(kWorkload));
  const Words before = ExportedLines("tiletune.db");
  LogMadeUpSearch("tiletune.db", MadeUpTask("dense:m=1,n=2,k=3"));
  const Words after = ExportedLines("tiletune.db");
  auto next = after.begin();
  for (const std::string& line : before)
    REQUIRE((next = std::find(next, after.end(), line)) != after.end());

  Words both(after.rbegin(), after.rend());
  both.insert(both.end(), before.begin(), before.end());
  WriteFile("both.jsonl", "\xef\xbb\xbf" + Join(both, "\r\n\r\n"));
  TiletuneJson("db import both.jsonl --db copy.db");
  CHECK(BestTimes("--db copy.db") == BestTimes());
  CHECK(ExportedLines("copy.db").size() == after.size());
}

TEST_CASE("an export with a flaw is refused whole, by line") {
  const Sandbox sandbox;
  LogMadeUpSearch("a.db", MadeUpTask(kWorkload));
  const Words lines = ExportedLines("a.db");
  json edited = json::parse(lines[5]);
  edited["trial"]["config"] = "tile_m=1";
  const std::vector<std::pair<std::string, std::string>> flaws = {
      {"<<<<<<< ours", "line 6: this is not a record"},
      {lines[5].substr(0, 50), "line 6: this is not a record"},
      {std::string(100'000, '['), "line 6: this is not a record"},
      {edited.dump(), "line 6: a trial is unsound"},
      {R"({"trial": 3})", "line 6: a trial is unsound"},
      {R"({"tiletune_log": 999})", "upgrade tiletune"},
      {"", "refers to a trial that is missing"}};
  for (const auto& [line, complaint] : flaws) {
    Words flawed = lines;
    flawed[5] = line;
    WriteFile("flawed.jsonl", Join(flawed, "\n"));
    const Finished finished = Tiletune("db import flawed.jsonl");
    CHECK(finished.status == 2);
    CHECK_THAT(finished.err, Says(complaint));
    CHECK(Sql("SELECT id AS x FROM tasks").empty());
  }
  WriteFile("shapes.csv", "m,n,k\n1,2,3\n");
  CHECK_THAT(Tiletune("db import shapes.csv").err, Says("has no records"));
}

TEST_CASE("AutoTVM's shapes become workloads, and its tiles starting points but not results") {
  const Sandbox sandbox;
  const bool is_old = GENERATE(false, true);
  const json tiles = json::parse(R"([["tile_y", "sp", [-1, 4, 1]], ["tile_x", "sp", [5, 1, 8]]])");
  std::string text = "# A comment\nnot a record\n";
  for (const json& line :
       {AutoTvmLine("dense_pack.x86", tiles, 1e-9), AutoTvmLine("dense_pack.x86", tiles, 1e9, 4),
        AutoTvmLine("dense_pack.x86", json::array(), 1e-3),
        AutoTvmLine("dense_pack.x86", json::parse(R"([["tile_k"], 3])"), 1e-3),
        AutoTvmLine("conv2d_NCHWc.x86", tiles, 1e-3)})
    text += (is_old ? InFormat01(line) : line).dump() + "\n";
  WriteFile("tvm.log", text);

  const json imported = TiletuneJson("db import tvm.log");
  CHECK(imported["workloads"] == Words{"packed_dense:m=24,n=40,k=56"});
  CHECK(imported["skipped"] == json{{"not JSON", 1}, {"another operator: conv2d_NCHWc.x86", 1}});
  CHECK(imported["caveats"] == json{{"a failed trial, so only the shape is used", 1},
                                    {"no tiles, so only the shape is used", 2}});
  CHECK(Sql("SELECT config AS x FROM trials").empty());
  CHECK_THAT(Tiletune("best").err, Says("tune --imported"));

  const json row = TiletuneJson(
      "tune --imported --trials 2 --split tile_m:values=1/2/3/4/6 "
      "--split tile_n:values=4/8/16/24")["results"][0];
  CHECK(row["seconds"] > 1e-8);
  CHECK_THAT(Sql("SELECT config AS x FROM trials").back(), Says("tile_m=1,tile_n=8,"));
}

TEST_CASE("every line of two published AutoTVM logs is accounted for") {
  const char* data = std::getenv("TILETUNE_TEST_DATA");
  Words logs;
  for (const auto& path : ListFolder(fmt::format("{}/autotvm", data == nullptr ? "" : data)))
    logs.push_back(std::filesystem::absolute(path));
  if (logs.empty()) Skip("TILETUNE_TEST_DATA has no autotvm folder");
  const Sandbox sandbox;
  const json imported = TiletuneJson("db import", logs);
  CHECK(imported["workloads"] == Words{"dense:m=1,n=10,k=64", "dense:m=1,n=4,k=4000",
                                       "packed_dense:m=1,n=10,k=64",
                                       "packed_dense:m=1,n=4,k=4000"});
  CHECK(imported["caveats"] ==
        json{{"int16 is taken as f32", 74}, {"a failed trial, so only the shape is used", 2}});
  int skipped = 0;
  for (const int count : imported["skipped"]) skipped += count;
  CHECK(skipped == 20);
  CHECK(TiletuneJson("tune --imported --trials 3")["results"].size() == 4);
}

}  // namespace
}  // namespace tiletune
