// The files of real phones and boards, against what is known of them.

#include "common/core_list.h"
#include "common/files.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

using nlohmann::json;

// Less their offline cores, and with two that are alike taken as one.
json OnlineClusters(const json& snapshot) {
  const std::string list = snapshot["files"]["/sys/devices/system/cpu/online"];
  const std::vector<int> online = ParseCoreList(list.substr(0, list.find('\n'))).value();
  json clusters = json::array();
  for (const json& known : snapshot["expected"]["clusters"]) {
    for (const int core : known["cpus"]) {
      if (std::ranges::count(online, core) == 0) continue;
      if (clusters.empty() || clusters.back()["core"] != known["core"] ||
          clusters.back()["max_khz"] != known["max_khz"]) {
        clusters.push_back({{"core", known["core"]}, {"max_khz", known["max_khz"]}});
      }
      clusters.back()["cpus"].push_back(core);
    }
  }
  return clusters;
}

void CheckSnapshot(json snapshot) {
  const json expected = OnlineClusters(snapshot);
  const json isa = snapshot["expected"].value("isa", json::object());
  const std::string info = snapshot["files"]["/proc/cpuinfo"];
  const bool hides_types = info.find("CPU part") == info.rfind("CPU part") && expected.size() > 1;
  snapshot.erase("expected");
  WriteFile("device.json", snapshot.dump());

  const json clusters = TiletuneJson("devices --snapshot device.json")["clusters"];
  REQUIRE(clusters.size() == expected.size());
  for (size_t i = 0; i < clusters.size(); ++i) {
    CHECK(clusters[i]["cpus"] == expected[i]["cpus"]);
    CHECK(clusters[i]["max_khz"] == expected[i]["max_khz"]);
    CHECK(clusters[i]["core"] == (hides_types ? json("unknown") : expected[i]["core"]));
    const auto has = [&](const char* feature) {
      return std::ranges::count(clusters[i]["features"], feature) > 0;
    };
    CHECK(has("neon"));
    if (isa.empty()) continue;
    CHECK(has("fullfp16") == isa["neon_fp16_arith"]);
    CHECK((!has("dotprod") || isa["neon_dot"]));
    CHECK((has("vfp4") || snapshot["arch"] == "aarch64") == isa["neon_fma"]);
  }
  TiletuneJson("show dense:m=9,n=9,k=9 --emit asm --snapshot device.json",
               {"--device", clusters.back()["device"]});
}

TEST_CASE(
    "real phones and boards show the right clusters in order, and no feature that a core lacks") {
  const char* data = std::getenv("TILETUNE_TEST_DATA");
  if (data == nullptr || !std::filesystem::exists(data)) Skip("TILETUNE_TEST_DATA names no folder");
  const auto files = ListFolder(std::filesystem::absolute(data) / "devices");
  REQUIRE_FALSE(files.empty());
  const Sandbox sandbox;
  for (const std::filesystem::path& file : files) {
    CAPTURE(file.string());
    CheckSnapshot(json::parse(ReadFile(file)));
  }
}

}  // namespace
}  // namespace tiletune
