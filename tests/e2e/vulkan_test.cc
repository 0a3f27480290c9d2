// The commands on a GPU.

#include "common/files.h"
#include "proto/package.h"
#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

using nlohmann::json;

// The example's layer.
constexpr const char* kLayer = "packed_dense:m=8,n=96,k=80,epilogue=bias";
constexpr const char* kSmall = "dense:m=4,n=16,k=8 --device vulkan --pin pack=no";

TEST_CASE("a GPU's weights can be timed cold", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  const auto row = TiletuneJson("run packed_dense:m=64,n=64,k=64 --device vulkan --cache cold");
  CHECK(row["outcome"] == "ok");
  CHECK(row["cache"] == "cold");
}

TEST_CASE("a tuner with no Vulkan tunes an agent's GPU, and the example runs the export",
          "[slow]") {
  const Sandbox sandbox;
  const std::string layer = kLayer;
  json best;
  {
    Lavapipe lavapipe;
    const ListeningAgent agent("state", {"--label", "phone"});
    lavapipe.RemoveDrivers();
    lavapipe.Set("LD_DEBUG", "files");
    const Finished tuned =
        Tiletune("tune " + layer + " --device vulkan --trials 4 --json --agent state/agent.json");
    REQUIRE(tuned.status == 0);
    CHECK_THAT(tuned.err, Says("libLLVM") && !Says("libvulkan"));
    best = tuned.Json()["results"][0];
  }
  CHECK(best["device"] == "phone/vulkan");
  CHECK(best["failures"].empty());
  CHECK_THAT(best["gpu"].get<std::string>(), Says("llvmpipe"));
  CHECK_THAT(best["driver"].get<std::string>(), Says("Mesa"));
  CHECK(
      Sql("SELECT gpu || driver || timer AS x FROM trials") ==
      Words(4, best["gpu"].get<std::string>() + best["driver"].get<std::string>() + "timestamps"));

  // From the log alone.
  CHECK(TiletuneJson("best --device vulkan")["results"][0]["gpu"] == best["gpu"]);
  CHECK(Tiletune("best --device cpu " + layer).status == 1);
  const json shown = TiletuneJson("show " + layer + " --device phone/vulkan --emit spirv");
  CHECK(shown["config"] == best["config"]);
  CHECK_THAT(shown["text"].get<std::string>(), Says("OpEntryPoint GLCompute"));
  const json manifest = TiletuneJson("export " + layer + " --name layer -o layer --require-tuned");
  CHECK(manifest["config"] == best["config"]);
  CHECK(manifest["dispatches"][0]["setup"] == true);
  CHECK(manifest["dispatches"][1]["bindings"] == json({"data", "packed_weight", "out", "bias"}));
  CHECK(ReadFile("layer/" + manifest["dispatches"][1]["shader"].get<std::string>()) ==
        BytesOf(ReadPackage(ReadFile("layer/layer.ttpkg")).at("layer").kernels[1].image));

  const std::string example = TEST_SOURCES "/../docs/examples/vulkan.c";
  const std::string lib = BuiltProgram("../lib");
  Succeed({"cc", "-std=c99", "-Wall", "-Werror", "-pedantic", example, "-I",
           BuiltProgram("../include"), "-L", lib, "-ltiletune_runtime", "-Wl,-rpath," + lib});
  const Lavapipe lavapipe;
  // The layers would write their warnings here.
  CHECK(Succeed({"./a.out", "layer/layer.ttpkg"}) == "3 frames, all right\n");
}

TEST_CASE("the manifest's dispatches keep within any GPU's count of workgroups") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  const json dispatches = TiletuneJson(
      "export dense:m=1,n=70000,k=1 --device vulkan --config tile_n=1x1,pack=no --name f -o f")
      ["dispatches"];
  REQUIRE(dispatches.size() == 2);
  CHECK(dispatches[0]["workgroups"] == json({65535, 1, 1}));
  CHECK(dispatches[1]["workgroups"] == json({4465, 1, 1}));
  CHECK(dispatches[1]["push_constants"] == json({65535, 0}));
}

TEST_CASE("an agent whose driver is missing or broken says why, and still serves its CPU",
          "[slow]") {
  const Sandbox sandbox;
  Lavapipe lavapipe("crash-at-start");
  const bool is_missing = GENERATE(true, false);
  if (is_missing) lavapipe.RemoveDrivers();
  const auto says_why = Says(is_missing ? "install the GPU's Vulkan driver" : "SIGSEGV");

  const json listed = TiletuneJson("devices");
  CHECK(listed["devices"].back()["kind"] == "cpu");
  CHECK_THAT(listed["no_gpu"][0]["reason"].get<std::string>(), says_why);
  const Finished refused = Tiletune("tune dense:m=4,n=4,k=4 --device vulkan");
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, says_why);
  CHECK(sandbox.Files().empty());
  CHECK(TiletuneJson("run dense:m=4,n=4,k=4")["outcome"] == "ok");
}

TEST_CASE("a lost GPU or a crashed driver costs one trial", "[slow]") {
  const Sandbox sandbox;
  const auto [quirk, outcome, detail] = GENERATE(
      table<std::string, std::string, std::string>({{"lose", "device_error", "the GPU was lost"},
                                                    {"drop", "device_error", "the GPU was lost"},
                                                    {"crash", "crash", "SIGSEGV"}}));
  const Lavapipe lavapipe(quirk);
  const json result = TiletuneJson(fmt::format("tune {} --trials 8", kSmall))["results"][0];
  CHECK(result["failures"] == json({{outcome, 1}}));
  CHECK_THAT(result["causes"][0]["detail"].get<std::string>(), Says(detail));
  CHECK(Sql("SELECT outcome AS x FROM trials") ==
        Words{"ok", "ok", "ok", "ok", outcome, "ok", "ok", "ok"});
}

TEST_CASE("a driver that compiles nothing ends the search with its reason", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe("refuse");
  const Finished finished = Tiletune(fmt::format("tune {}", kSmall));
  CHECK(finished.status == 1);
  CHECK_THAT(finished.err, Says("12 trials ended in compile_error: the GPU's driver would not"));
}

TEST_CASE("a GPU with no timestamps is timed by its fence, and marked so", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe("no-timestamps");
  const Finished finished = Tiletune(fmt::format("tune {} --trials 2", kSmall));
  CHECK(finished.status == 0);
  CHECK_THAT(finished.out, Says("fence timing"));
  CHECK(Sql("SELECT timer AS x FROM best_configs WHERE seconds > 0") == Words{"fence"});
}

TEST_CASE("a layer beyond the GPU's range is refused by that limit, before any other") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  for (const char* command : {"tune", "run"}) {
    const Finished finished =
        Tiletune(fmt::format("{} dense:m=1,n=8192,k=8192 --device vulkan", command));
    CHECK(finished.status == 2);
    CHECK_THAT(finished.err, Says("maxStorageBufferRange"));
  }
}

TEST_CASE("a snapshot stands in for a GPU, and options for the other kind of device are refused") {
  const Sandbox sandbox;
  Lavapipe lavapipe;
  const json gpu = TiletuneJson("devices --save-snapshot s.json")["devices"].back();
  CHECK(gpu["kind"] == "vulkan");
  lavapipe.RemoveDrivers();
  const std::string on = "dense:m=8,n=8,k=8 --snapshot s.json --device ";
  CHECK(TiletuneJson("space " + on + gpu["id"].get<std::string>())["spaces"][0]["size"] > 100);
  const auto [line, advice] = GENERATE(table<std::string, std::string>({
      {"vulkan:1", "use vulkan:0 (llvmpipe"},
      {"vulkan --threads 2", "--threads is for a CPU"},
      {"vulkan --isa avx2", "is for a CPU"},
      {"vulkan --emit asm", "use --emit glsl or spirv"},
      {"cpu --emit glsl", "add --device vulkan"},
  }));
  const Finished finished = Tiletune("show " + on + line);
  CHECK(finished.status == 2);
  CHECK_THAT(finished.err, Says(advice));
}

}  // namespace
}  // namespace tiletune
