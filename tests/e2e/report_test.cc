// The report, as Chromium shows it.

#include "common/text.h"
#include "tests/support/browser.h"
#include "tests/support/made_up_log.h"
#include "tests/support/model_commands.h"

namespace tiletune {
namespace {

using nlohmann::json;

json LookAtReport(bool is_dark, int width) {
  return LookAtPage("report.html", "report_probe.js", is_dark, width);
}

TEST_CASE("the report of one real search has its result, and the device's measured limits",
          "[slow]") {
  const Sandbox sandbox;
  const json row = TiletuneJson("tune packed_dense:m=24,n=40,k=56 --trials 12")["results"][0];
  CHECK(TiletuneJson("report -o report.html")["trials"] == 12);
  for (const bool is_dark : {false, true}) {
    const json seen = LookAtReport(is_dark, is_dark ? 1400 : 500);
    const Words cells = seen["first_row"];
    CHECK(row["workload"] == cells.front());
    CHECK(cells[1] == FormatSeconds(row["seconds"]));
    CHECK(row["config"] == cells.back());
    CHECK(seen["curves"] == 1);
    CHECK_THAT(seen["roofline"].dump(), Says("peak ") && Says("cache ") && Says("memory "));
  }
}

TEST_CASE("the report of 500 workloads on two devices can be filtered and sorted", "[slow]") {
  const Sandbox sandbox;
  {
    Log log = Log::ForWriting("tiletune.db");
    for (int m = 1; m <= 500; ++m) {
      const std::string workload = fmt::format("dense:m={},n=64,k=64", m);
      LogMadeUpSearch(log, MadeUpTask(workload), {.trials = 12, .message = "a stray write"});
      if (m <= 2) LogMadeUpSearch(log, MadeUpTask(workload, MadeUpBoard("other", 1)));
    }
  }
  TiletuneJson("report -o report.html");
  const bool is_dark = GENERATE(false, true);
  const json seen = LookAtReport(is_dark, is_dark ? 500 : 1400);
  CHECK(seen["headings"] == Words{"What to try next", "Best kernels", "Devices side by side",
                                  "Roofline", "Knobs that mattered", "Failures", "Temperature",
                                  "Best so far"});
  for (const char* count : {"rows", "curves", "kernels"}) CHECK(seen[count] == 502);
  CHECK(seen["first_row"][6] == "2.00×");
  CHECK(seen["knobs"][0] == "tile_m");
  CHECK(seen["messages"] == Words{"a stray write"});
  CHECK(seen["units"] == Words{"board", "other"});
  CHECK(seen["slowest"] == "dense:m=500,n=64,k=64");
  CHECK(seen["filtered"] == std::vector{2, 2});
}

TEST_CASE("a report names layers as their file does, and adds up what tuning gained", "[slow]") {
  const Sandbox sandbox;
  const std::string text = "<img src=x>";
  WriteFile("net.csv",
            "name,m,n,k,count\nsmall,2,8,8,1\n" + text + ",4,8,8,900\nagain,4,8,8,100\n");
  const json rows = TiletuneJson("tune net.csv --trials 2")["results"];
  const double seconds = rows[0]["seconds"].get<double>() + 1000 * rows[1]["seconds"].get<double>();
  TiletuneJson("tune net.csv net.csv --trials 2");
  TiletuneJson("report");
  const json seen = LookAtReport(false, 1400);
  CHECK(seen["headings"][0] == "What tuning gained");
  const Words gains = seen["gains"];
  REQUIRE(gains.size() == 6);
  CHECK(Words{gains[0], gains[2], gains[4]} == Words{"net.csv", "2 of 2", FormatSeconds(seconds)});
  CHECK(seen["first_row"][0] == text + " and 1 moreagain");

  model::OnnxGraph graph = ParseModel(
      "(float[n,8] x) => (float[n,2] y) <float[8,2] w = {1,2,3,4,5,6,7,8,1,2,3,4,5,6,7,8}> "
      "{ y = MatMul(x, w) }");
  graph.nodes[0].name = "/head/MatMul";
  WriteOnnx(graph, "net.onnx");
  TiletuneJson("model compile net.onnx --dim n=3 --tune 100ms -o net.ttpkg");
  for (const std::string command : {"report", "report net.onnx --dim n=3"}) {
    TiletuneJson(command);
    CHECK_THAT(ReadFile("report.html"), Says("net.onnx --dim n=3") && Says("head/<wbr>MatMul"));
  }
}

TEST_CASE("names and messages from users and agents stay text in the report") {
  const Sandbox sandbox;
  const std::string text =
      "\"'></title></script><img src=x onerror=errors.push(1)>&lt;{}" + std::string(300, 'w');
  const std::string log = "<img src=x>.db";
  LogMadeUpSearch(log, MadeUpTask("dense:m=1,n=2,k=3", MadeUpBoard(text)), {.message = text});
  LogMadeUpSearch(log, MadeUpTask("dense:m=1,n=2,k=3", MadeUpBoard("z", 1)));
  Sql("UPDATE runs SET device = '<img src=x>'", log);
  Sql("UPDATE trial_outcomes SET config = '<img src=x>=' || config", log);
  TiletuneJson("report -o report.html", {"--db", log});
  const json seen = LookAtReport(false, 1400);
  CHECK(seen["messages"] == Words{text});
  CHECK(seen["units"][0] == text);
}

TEST_CASE("the report names no phone's serial, even in a failure") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask("dense:m=1,n=2,k=3"),
                  {.message = "lost adb://R58M123"});
  Sql("UPDATE trial_outcomes SET unit = 'adb://R58M123'", "tiletune.db");
  TiletuneJson("report -o report.html");
  CHECK_THAT(ReadFile("report.html"), Says("lost adb-") && !Says("R58M123"));
}

TEST_CASE("the report advises by a kernel's rows, and by whether its search has ended") {
  const Sandbox sandbox;
  LogMadeUpSearch("tiletune.db", MadeUpTask("dense:m=512,n=3,k=16,batch=2"));
  for (const bool has_converged : {false, true}) {
    Sql(fmt::format("UPDATE runs SET converged = {}", has_converged), "tiletune.db");
    TiletuneJson("report -o report.html");
    CHECK_THAT(ReadFile("report.html"),
               Says(has_converged ? "Try other shapes" : "Tune for longer"));
  }
}

}  // namespace
}  // namespace tiletune
