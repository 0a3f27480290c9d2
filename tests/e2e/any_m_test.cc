#include <set>

#include "agent/runtime/executable.h"
#include "tests/support/application.h"
#include "tests/support/catch.h"

namespace tiletune {
namespace {

const std::string kExport = " --any-m --name layer -o layer";

std::set<std::string> PanelsOf(const nlohmann::json& rows) {
  std::set<std::string> panels;
  for (const auto& row : rows) {
    const std::string workload = row["workload"];
    panels.insert(workload.substr(workload.rfind(',')));
  }
  return panels;
}

std::string RunEveryM(const Words& compiler = {"cc"}) {
  BuildApplication("any_m.c", compiler, {"layer/liblayer.a"});
  return Succeed({"./application", "every"});
}

TEST_CASE("kernels tuned for any m share one packed weight, and are right for every m", "[slow]") {
  const Sandbox sandbox;
  const std::string workload = "packed_dense" + kAnyM;
  const Finished untuned = Tiletune("export " + workload + kExport + " --require-tuned");
  CHECK(untuned.status == 1);
  CHECK_THAT(untuned.err, Says("the log does not exist"));

  const std::string tune = "tune " + workload + " --any-m --trials 2";
  const auto tuned = TiletuneJson(tune + " --total-time 3s");
  REQUIRE(tuned["results"].size() == 3);
  CHECK(tuned["added"].size() == 1 + 7 + 5);
  REQUIRE(PanelsOf(tuned["results"]).size() == 1);
  const auto exported = TiletuneJson("export " + workload + kExport + " --require-tuned");
  CHECK(PanelsOf(exported["kernels"]) == PanelsOf(tuned["results"]));
  CHECK(exported["kernels"].back()["config"] == tuned["results"][2]["config"]);
  CHECK(RunEveryM() == "right\n");
  CHECK_THAT(Tiletune("export " + workload + " --any-m --name x -o x --cache cold").err,
             Says("tuned only for") && Says("--cache warm"));
  CHECK_THAT(
      Tiletune(
          "export packed_dense:m=21,n=37,k=29,epilogue=bias+residual+relu --any-m --name x -o x")
          .err,
      Says("not been tuned with --any-m for m=21\n"));
  CHECK(RunEveryM({"c++", "-x", "c++"}) == "right\n");
  CHECK_THAT(Tiletune("run packed_dense:m=20,n=37,k=29,epilogue=bias+residual+relu").err,
             Says("only for --any-m, as packed_dense:m=20"));
}

TEST_CASE("a function for any m is right with every kind of panel, and with none", "[slow]") {
  const Sandbox sandbox;
  const std::string how = GENERATE(",panel=5", ",panel=6x2", ",panel=7x4", ",panel=999",
                                   " --config tile_m=3,tile_n=8,tile_k=2x4,group=2");
  TiletuneJson("export packed_dense" + kAnyM + how + kExport);
  CHECK(RunEveryM() == "right\n");
  if (how != ",panel=5") return;
  TiletuneJson("export dense" + kAnyM + kExport + " --config pack=yes,parts=1x2x2 --threads 3" +
               SnapshotOf(std::string(HostArch()), ""));
  CHECK(RunEveryM({"cc", "-DDENSE"}) == "right\n");
}

TEST_CASE("a panel that is too wide for the registers still has a default") {
  const Sandbox sandbox;
  const auto exported =
      TiletuneJson("export packed_dense:m=8,n=768,k=64,panel=64 --abi linux-armhf" + kExport);
  CHECK_THAT(exported["kernels"].back()["config"], Says("x1,tile_n="));
}

TEST_CASE("with --any-m, each name and shape makes one function") {
  const Sandbox sandbox;
  WriteFile("net.csv", "name,m,n,k\nq,1,8,8\nq,9,8,8\nv,4,8,8\n,2,16,8\n,3,16,8\n");
  std::set<std::string> symbols;
  const auto exported = TiletuneJson("export net.csv --any-m --name net -o net");
  for (const auto& kernel : exported["kernels"]) symbols.insert(kernel["symbol"]);
  CHECK(symbols == std::set<std::string>{"net_n16_k8", "net_q", "net_v"});
}

TEST_CASE("the shards of --any-m keep each shape's sizes together") {
  const Sandbox sandbox;
  const auto shard =
      TiletuneJson("tune dense:m=1/9,n=4/8,k=4 --any-m --check-only --trials 1 --shard 2/2");
  REQUIRE(shard["results"].size() == 2);
  CHECK(shard["results"][0]["workload"] == "dense:m=1,n=4,k=4");
  CHECK(shard["results"][1]["workload"] == "dense:m=9,n=4,k=4");
}

TEST_CASE("what cannot vary in m, or have a panel, is refused") {
  const Sandbox sandbox;
  const auto [command, complaint] = GENERATE(table<std::string, std::string>({
      {"tune dense:m=2,n=4,k=4,batch=2 --any-m", "does not take a batch"},
      {"tune dense:m=2,n=4,k=4 --any-m --device vulkan", "--any-m is for a CPU"},
      {"export dense:m=2,n=4,k=4 --device vulkan" + kExport, "--any-m is for a CPU"},
      {"tune dense:m=2,n=4,k=4 --any-m --remeasure", "leave out --any-m"},
      {"space dense:m=2,n=4,k=4,panel=4", "is for packed_dense"},
      {"space packed_dense:m=2,n=4,k=4,panel=4x3", "x2 or x4"},
      {"space packed_dense:m=2,n=4,k=4,panel=4 --device vulkan", "panel is for a CPU"},
      {"show packed_dense:m=2,n=40,k=4,panel=4 --config tile_n=8", "needs tile_n=4,group=1"},
  }));
  const Finished refused = Tiletune(command);
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, Says(complaint));
  CHECK(sandbox.Files().empty());
}

}  // namespace
}  // namespace tiletune
