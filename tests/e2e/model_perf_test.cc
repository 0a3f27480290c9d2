// model perf, and its page as Chromium shows it.

#include <algorithm>

#include "tests/support/browser.h"
#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"

namespace tiletune {
namespace {

using nlohmann::json;

const std::string kBlock = R"(
  (float[32,64] x, float[64,64] w1, float[64,64] w2) => (float[32,64] y) {
    first = MatMul(x, w1)  erf = Erf(first)  second = MatMul(erf, w2)
    sum = Add(second, first)  y = Sin(sum) })";

TEST_CASE("a profile has each layer's time, work and sources, and says what to try") {
  const Sandbox sandbox;
  WriteModel(kBlock);
  TiletuneJson("tune packed_dense:m=32,n=64,k=64 --trials 2");
  TiletuneJson("model compile model.onnx -o model.ttpkg");
  const json profile = TiletuneJson("model perf model.ttpkg --time 20ms --slower-than 0");
  CHECK(profile["estimated"] == false);
  CHECK(profile["frames_per_second"] == 1 / profile["seconds"].get<double>());
  const json& layers = profile["layers"];
  REQUIRE(layers.size() == 4);
  CHECK(layers[0]["flops"] == 2 * 32 * 64 * 64);
  CHECK(layers[0]["bytes"] == 4 * (2 * 32 * 64 + 64 * 64));
  CHECK(layers[1]["bytes"] == 4 * 2 * 32 * 64);
  CHECK(json{layers[0]["operators"], layers[1]["operators"], layers[3]["operators"]} ==
        json{"MatMul", "Erf", "Add+Sin"});
  CHECK(layers[2]["reads"] == json{1, 0});
  CHECK(json{layers[0]["tuned"], layers[1]["tuned"], layers[2]["tuned"]} ==
        json{true, nullptr, false});
  for (const json& layer : layers) CHECK((layer["seconds"] > 0 && layer["share_of_limit"] > 0));
  REQUIRE(profile["slow_layers"].size() == 4);
  for (const json& layer : profile["slow_layers"])
    CHECK(layer["try"].get<std::string>().starts_with("Compile with --tune") ==
          (layer["step"] == 2));
  CHECK_THAT(Tiletune("model perf model.ttpkg --time 1ms --slower-than 1h").out,
             Says("0 of 4 layers"));
}

TEST_CASE("a static profile needs no device, and takes the log's time where it has one", "[slow]") {
  const Sandbox sandbox;
  WriteModel(kBlock);
  const json tuned = TiletuneJson("tune packed_dense:m=32,n=64,k=64 --trials 2")["results"][0];
  TiletuneJson("model compile model.onnx -o model.ttpkg");
  const json profile = TiletuneJson("model perf model.ttpkg --static");
  CHECK(profile["estimated"] == true);
  CHECK(profile["layers"][0]["source"] == "log");
  CHECK(profile["layers"][0]["seconds"] == tuned["seconds"]);
  CHECK((profile["layers"][2]["source"] == "estimate" && profile["layers"][2]["seconds"] > 0));

  TiletuneJson("model compile model.onnx -o arm.ttpkg" + SnapshotOf("aarch64", "fp asimd"));
  TiletuneJson("model link model.ttpkg arm.ttpkg -o all.ttpkg");
  const Finished guessed =
      Tiletune("model perf all.ttpkg --static --device device/cpu -o perf.html");
  CHECK_THAT(guessed.out, Says("(neon, 1 thread): an estimated"));
  CHECK_THAT(guessed.err, Says("its speed is guessed"));
  CHECK_THAT(LookAtPage("perf.html", "profile_probe.js", false, 1400)["lead"].get<std::string>(),
             Says("latency, estimated") && Says("Nothing was run"));
  CheckRefused("model perf all.ttpkg --static --device vulkan", "no build matches");
  CheckRefused("model perf all.ttpkg -o all.ttpkg", "would overwrite");
}

TEST_CASE("a profile's page draws the graph by time and back end, and names stay text", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  const std::string text = "\"'></title></script><img src=x onerror=errors.push(1)>&lt;{}é";
  model::OnnxGraph graph = ParseModel(kBlock);
  graph.nodes[0].name = text;
  graph.nodes[1].name = std::string(300, 'w');
  WriteOnnx(graph, "model.onnx");
  TiletuneJson("model compile model.onnx --device vulkan -o model.ttpkg", {"--name", text});
  const json profile =
      TiletuneJson("model perf model.ttpkg --time 1ms --slower-than 0 -o perf.html");
  REQUIRE(profile["layers"].size() == 6);
  for (const bool is_dark : {false, true}) {
    const json seen = LookAtPage("perf.html", "profile_probe.js", is_dark, is_dark ? 500 : 1400);
    CHECK(seen["names"][1] == text);
    CHECK(seen["boxes"] == 6);
    CHECK(seen["ports"] == Words{"x", "y"});
    CHECK(seen["links"] == 8);
    CHECK(seen["hues"] == 3);
    // Close times may share a shade.
    const std::vector<double> strengths = seen["strengths_from_slowest"];
    CHECK(std::ranges::is_sorted(strengths, std::greater()));
    CHECK(strengths.front() > strengths.back());
    CHECK(seen["is_beside"] == !is_dark);
    CHECK_THAT(seen["groups"].dump(), Says("MatMul") && Says("copy"));
    CHECK_THAT(seen["next"].dump(), Says("Compile with --tune"));
    CHECK(seen["advice"].size() == profile["slow_layers"].size());
  }
}

TEST_CASE("a limit on the workspace is kept to and says what it cost, or says how low it can go",
          "[slow]") {
  const Sandbox sandbox;
  WriteModel(R"((float[256,16] x, float[16,256] w1, float[256,16] w2) => (float[256,16] y) {
    a = MatMul(x, w1)  b = Erf(a)  y = MatMul(b, w2) })");
  TiletuneJson("tune model.onnx --trials 2");
  const std::string compile = "model compile model.onnx -o model.ttpkg --max-workspace ";
  const json limited = TiletuneJson(compile + "100KiB --require-tuned");
  CHECK(limited["arena_bytes"] <= 100 << 10);
  CHECK(limited["workspace"]["unlimited_bytes"] >= 256 << 10);
  CHECK(limited["workspace"]["cuts"] == 1);
  TiletuneJson("model run model.ttpkg --check model.onnx --time 1ms");
  CHECK_THAT(Tiletune(compile + "100kb").out, Says("an estimated") && Says("to come down from"));
  CHECK_THAT(Tiletune(compile + "1GiB").out, Says("it was within the limit"));
  const Finished hopeless = Tiletune(compile + "1KiB");
  CHECK(hopeless.status == 1);
  CHECK_THAT(hopeless.err, Says("the least found is"));
  const std::string advice = hopeless.err.substr(hopeless.err.rfind("--max-workspace"));
  TiletuneJson(compile + Split(Split(advice, ',').at(0), ' ').at(1));
  CheckRefused(compile + "lots", "write a size such as");
}

}  // namespace
}  // namespace tiletune
