// model link, info and describe, and the runtime's choice among builds.

#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"

namespace tiletune {
namespace {

using nlohmann::json;

// Any two have the same weight.
void Compile(const std::string& name, const std::string& function,
             const std::string& options = "") {
  WriteModel("(float[2,64] x, float[64,256] w) => (float[2,256] y) { a = MatMul(x, w) y = " +
                 function + "(a) }",
             name + ".onnx");
  TiletuneJson(fmt::format("model compile {0}.onnx -o {0}.ttpkg{1}", name, options));
}

// What the runtime picks, by way of a process of its own, since Vulkan starts once in each.
std::string Opened(const Words& arguments) {
  Words command = {"./open"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return Process(command).Wait().out;
}

TEST_CASE("linked models share their weights and kernels, and each still runs") {
  const Sandbox sandbox;
  Compile("a", "Abs");
  Compile("b", "Neg");
  TiletuneJson("model compile a.onnx -o c.ttpkg --name c");
  const json linked = TiletuneJson("model link a.ttpkg b.ttpkg a.ttpkg -o all.ttpkg");
  CHECK(linked["builds"].size() == 2);
  CHECK(linked["bytes"] < 1.05 * static_cast<double>(ReadFile("a.ttpkg").size()));
  TiletuneJson("model link all.ttpkg c.ttpkg -o all.ttpkg");
  const std::string bytes = ReadFile("all.ttpkg");
  const std::vector<PackagedModel> models = ReadModelPackage(bytes);
  for (const fb::KernelT& kernel : models.at(2).program.kernels)
    CHECK(bytes.find(BytesOf(kernel.image)) == bytes.rfind(BytesOf(kernel.image)));

  for (const std::string name : {"a", "b"})
    TiletuneJson(fmt::format("model run all.ttpkg --time 1ms --name {0} --check {0}.onnx", name));
  CheckRefused("model run all.ttpkg", "with --name, name one of the package's models: a, b, c");
  const json info = TiletuneJson("model info all.ttpkg");
  CHECK(info["models"][1]["outputs"][0] == json{{"name", "y"},
                                                {"type", "float32"},
                                                {"shape", {2, 256}},
                                                {"dims", {2, 256}},
                                                {"bytes", 2048},
                                                {"description", ""}});
  CHECK(info["models"][1]["targets"][0]["weight_bytes"] >= 64 * 256 * 4);
  CHECK_THAT(Tiletune("model info all.ttpkg").out, Says("3 models") && Says("[2, 256]"));
}

TEST_CASE("a clash of names is an error, and nothing is written") {
  const Sandbox sandbox;
  Compile("a", "Abs");
  Compile("b", "Neg", " --name a --isa sse2");
  CheckRefused("model link a.ttpkg b.ttpkg -o all.ttpkg", "their operators or weights differ");
  for (const int opset : {11, 13}) {
    WriteOnnx(
        ParseModel("(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 1>(x) }", opset),
        "soft.onnx");
    TiletuneJson(fmt::format("model compile soft.onnx -o {}.ttpkg --isa {}", opset,
                             opset == 11 ? "sse2" : "sse4"));
  }
  CheckRefused("model link 11.ttpkg 13.ttpkg -o all.ttpkg", "their operators or weights differ");
  TiletuneJson("tune a.onnx --trials 1 --pin tile_m=1x1 --pin tile_k=8x1");
  TiletuneJson("model compile a.onnx -o b.ttpkg");
  CheckRefused("model link a.ttpkg b.ttpkg -o all.ttpkg", "has two builds for");
  CheckRefused("model link a.ttpkg a.onnx -o all.ttpkg", "make one with model compile");
  CHECK_FALSE(std::filesystem::exists("all.ttpkg"));
}

TEST_CASE("the runtime and model run pick the best build that the device can run", "[slow]") {
  const Sandbox sandbox;
  Lavapipe lavapipe;
  Compile("gpu", "Abs", " --name m --device vulkan");
  Compile("arm", "Abs", " --name m" + SnapshotOf("aarch64", "fp asimd"));
  Compile("old", "Abs", " --name m --isa sse2");
  Compile("new", "Abs", " --name m --isa sse4");
  TiletuneJson("model link gpu.ttpkg arm.ttpkg old.ttpkg new.ttpkg -o all.ttpkg");
  CHECK(TiletuneJson("model info all.ttpkg")["models"][0]["targets"].size() == 4);
  BuildWithRuntime(TEST_SOURCES "/e2e/open.c", "open");
  const auto check_choice = [](const std::string& device, const std::string& expected) {
    CAPTURE(device);
    CHECK_THAT(Opened(device.empty() ? Words{"all.ttpkg"} : Words{"all.ttpkg", device}),
               Says("opened ") && Says(expected));
    const json ran = TiletuneJson("model run all.ttpkg --time 1ms --check gpu.onnx" +
                                  (device.empty() ? "" : " --device " + device));
    CHECK_THAT(ran["build"].get<std::string>(), Says(expected));
  };
  check_choice("", "sse4");
  check_choice("vulkan", "llvmpipe");
  CHECK_THAT(TiletuneJson("model run all.ttpkg --time 1ms --build 3")["build"].dump(),
             Says("sse2"));
  {
    const Lavapipe real("discrete");
    check_choice("", "llvmpipe");
    check_choice("cpu", "sse4");
  }
  lavapipe.RemoveDrivers();
  check_choice("", "sse4");
  CHECK_THAT(Opened({"all.ttpkg", "vulkan"}), Says("needs a GPU") && Says("is not for a GPU"));
  CHECK_THAT(Opened({"all.ttpkg", "npu"}), Says("use cpu, vulkan"));
}

TEST_CASE("names and descriptions go out as JSON and come back, with nothing compiled") {
  const Sandbox sandbox;
  Compile("a", "Abs");
  const std::string before = ReadFile("a.ttpkg");
  Succeed(TiletuneCommand("model describe a.ttpkg -o names.json"));
  using std::filesystem::perms;
  std::filesystem::permissions("a.ttpkg", perms::owner_read | perms::owner_write);
  TiletuneJson("model describe a.ttpkg --from names.json");
  CHECK((std::filesystem::status("a.ttpkg").permissions() & perms::others_all) == perms::none);
  CHECK(ReadFile("a.ttpkg") == before);

  json names = json::parse(ReadFile("names.json"));
  names["models"][0].update({{"name", "größe"}, {"description", "one\ntwo"}});
  names["models"][0]["inputs"][0].update({{"name", "y"}, {"description", "pixels"}});
  names["models"][0]["outputs"][0]["name"] = "x";
  WriteFile("names.json", "\xef\xbb\xbf" + names.dump(1) + "\r\n");
  TiletuneJson("model describe a.ttpkg --from names.json -o b.ttpkg");
  const json model = TiletuneJson("model info b.ttpkg")["models"][0];
  CHECK(model["name"] == "größe");
  CHECK(model["inputs"][0]["description"] == "pixels");
  CHECK(TiletuneJson("model run b.ttpkg --time 1ms --check a.onnx")["outputs"][0]["name"] == "x");
  BuildWithRuntime(TEST_SOURCES "/e2e/open.c", "open");
  CHECK_THAT(Opened({"b.ttpkg"}), Says("one\ntwo; y: pixels"));

  for (const auto& [text, reason] : std::vector<std::pair<std::string, std::string>>{
           {"{", "is not JSON"},
           {"[1e999]", "is not JSON"},
           {std::string(1000, '['), "nests more than"},
           {"[]", "is not an object"},
           {R"({"models": [{"name": "z"}]})", "the id 'z' is not among the package's: a"},
           {R"({"models": [{"id": "a", "title": "z"}]})", "there is no field 'title'"},
           {R"({"models": [{"id": "a", "inputs": [{"id": "x", "name": "y"}]}]})", "two tensors"},
           {R"({"models": [{"id": "a", "name": 1}]})", "'name' is not text"},
           {R"({"models": [{"id": "a", "inputs": [{"id": "x", "name": ""}]}]})", "is empty"}}) {
    WriteFile("names.json", text);
    CheckRefused("model describe a.ttpkg --from names.json", reason);
  }
  for (const char* command : {"describe b.ttpkg -o", "perf b.ttpkg -o", "run b.ttpkg --output"})
    CheckRefused(fmt::format("model {} a.ttpkg", command), "would overwrite");
  CHECK(ReadFile("a.ttpkg") == before);
}

}  // namespace
}  // namespace tiletune
