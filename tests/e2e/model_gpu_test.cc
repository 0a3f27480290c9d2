// Models on lavapipe, by the commands and by the C interface.

#include "agent/runtime/tiletune_runtime.h"
#include "common/files.h"
#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

using nlohmann::json;

// The sine and the argmax are beyond a shader.
const std::string kMixed = R"(
  (float[1,4,9,9] x, int64[2] rows, float[8,4,3,3] w1, float[8] wb, float[5,8] w2, float[7,5] w3)
  => (float[2,5] y, int64[2,1] best) {
    conv = Conv<pads = [1,1,1,1], strides = [2,2]>(x, w1, wb)  relu = Relu(conv)
    sine = Sin(relu)  pool = GlobalAveragePool(sine)  flat = Flatten(pool)
    gemm = Gemm<transB = 1>(flat, w2)  unused = Neg(gemm)
    fixed = Abs(w3)  table = Gather(fixed, rows)  y = Add(gemm, table)  best = ArgMax<axis = 1>(y)
  })";

const std::string kCompile = "model compile model.onnx --device vulkan -o model.ttpkg";

std::map<std::string, std::string> Advice(const std::string& options = "") {
  std::map<std::string, std::string> advice;
  for (const json& row :
       json(TiletuneJson("model compile model.onnx --advice --device vulkan" + options)["advice"]))
    advice[row["node"]] =
        row["backend"].get<std::string>() + ": " + row["reason"].get<std::string>();
  return advice;
}

// A GPU with the least that Vulkan allows, but for the limits given.
std::string SmallGpu(const json& limits) {
  const std::string option = SnapshotOf("aarch64", "fp asimd");
  json snapshot = json::parse(ReadFile("device.json"));
  snapshot["gpus"] = json::array({limits});
  WriteFile("device.json", snapshot.dump());
  return option;
}

TEST_CASE("what a GPU cannot do goes to the CPU, and the advice says why", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe(
      GENERATE(as<std::string>(), "", "discrete", "non-coherent", "version-1.0"));
  WriteModel(kMixed);
  const std::map<std::string, std::string> advice = Advice();
  CHECK(advice.size() == 11);
  CHECK(advice.at("conv") == "vulkan: the GPU can run it");
  CHECK_THAT(advice.at("relu"), Says("vulkan: it is part of 'conv'"));
  CHECK_THAT(advice.at("sine"), Says("cpu: ") && Says("float64"));
  CHECK_THAT(advice.at("table"), Says("vulkan+cpu: its indices are checked"));
  CHECK_THAT(advice.at("best"), Says("cpu") && Says("int64"));
  CHECK(advice.at("unused") == "none: no output needs it");
  CHECK_THAT(advice.at("fixed"), Says("none: it is worked out"));
  CHECK(sandbox.Files() == Words{"model.onnx"});

  TiletuneJson(kCompile);
  const model::OnnxGraph graph = model::ReadOnnx("model.onnx");
  const Tensors inputs = RandomInputs(graph);
  CheckClose(RunPackage(graph, inputs, " --time 1ms"), RunInOnnxRuntime("model.onnx", inputs),
             1e-5);
  WriteFile("rows.npy", FormatNpy(TensorOf(Element::kI64, {0, 0x1p32})));
  CheckRefused("model run model.ttpkg --input rows=rows.npy", "index outside -7 to 6");
}

TEST_CASE("tensors stay on the GPU, and a model that needs no CPU suits any") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  WriteModel(R"((float[6,16] x, float[16,16] w, float[16] wb) => (float[6,16] y) {
    a = Gemm(x, w, wb)  b = Softmax(a)  c = MatMul(b, w)  y = LayerNormalization(c, wb, wb) })");
  const json compiled =
      TiletuneJson(kCompile + " --max-submit 4ms --jobs 2" + SmallGpu({{"deviceName", "Tiny"}}));
  CHECK(compiled["copies"] == 2);
  CHECK(compiled["gpu_steps"] == compiled["steps"].get<int>() - 2);
  const json target = TiletuneJson("model info model.ttpkg")["models"][0]["targets"][0];
  CHECK(target["arch"] == "any");
  CHECK(target["max_submit_seconds"] == 0.004);
  CHECK(TiletuneJson("model run model.ttpkg --check model.onnx --time 1ms")["submissions"] >= 1);

  const std::string package = ReadFile("model.ttpkg");
  const std::unique_ptr<tiletune_model, void (*)(tiletune_model*)> model(
      tiletune_model_open_memory(package.data(), package.size(), nullptr), tiletune_model_close);
  REQUIRE(model != nullptr);
  for (const uint64_t seed : {1, 2}) {
    const Tensors inputs = RandomInputs(model::ReadOnnx("model.onnx"), seed);
    Tensor y = Tensor::Zeros(Element::kF32, {6, 16});
    const void* const input = inputs.at("x").bytes.data();
    void* const output = y.bytes.data();
    REQUIRE(tiletune_model_run(model.get(), &input, &output, nullptr) == 0);
    CheckClose({{"y", y}}, RunInOnnxRuntime("model.onnx", inputs), 1e-4);
  }
  CheckRefused("model run model.ttpkg --device cpu", "is not for a CPU alone");
  CheckRefused("model compile model.onnx -o m.ttpkg --max-submit 4ms", "add --device vulkan");
}

TEST_CASE("a GPU's limits send a layer to the CPU") {
  const Sandbox sandbox;
  WriteModel(R"((float[4,64] x, float[4,64] a, float[4,64] b, float[4,64] c, float[64,128] w)
    => (float[4,128] y) { sum = Sum(x, a, b, c)  y = MatMul(sum, w) })");
  const auto advice = Advice(SmallGpu({{"maxStorageBufferRange", 16384}}));
  CHECK_THAT(advice.at("sum"), Says("cpu: it has 5 tensors") && Says("StorageBuffers is 4"));
  CHECK_THAT(advice.at("y"), Says("cpu: ") && Says("maxStorageBufferRange is 16.0 KiB"));
  CHECK_THAT(Tiletune(kCompile + " --snapshot device.json").err,
             Says("nothing of the model can run"));
}

TEST_CASE("bands and constant outputs keep a model wholly on a GPU that has few buffers") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  WriteModel(
      R"((float[256,4] x, float[4,256] w1, float[256,4] w2) => (float[256,4] y, float[4,256] w1) {
    a = MatMul(x, w1)  b = Erf(a)  y = MatMul(b, w2) })");
  const json compiled =
      TiletuneJson(kCompile + " --max-workspace 100K" + SmallGpu({{"deviceName", "Tiny"}}));
  CHECK(compiled["copies"] == 3);
  CHECK(compiled["features"].empty());
  TiletuneJson("model run model.ttpkg --check model.onnx --time 1ms");
}

TEST_CASE("a model is tuned for a GPU, and a check names the layer there that departs", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  model::OnnxGraph graph = ParseModel(kMixed);
  WriteOnnx(graph, "model.onnx");
  CHECK(TiletuneJson("tune model.onnx --device vulkan --trials 2")["results"].size() == 2);
  for (const json& row : json(TiletuneJson(kCompile + " --require-tuned")["workloads"]))
    CHECK(row["config_source"] == "log");
  Freeze(graph, "w2", Tensor::Zeros(Element::kF32, {5, 8}));
  WriteOnnx(graph, "other.onnx");
  CHECK(Tiletune("model run model.ttpkg --check other.onnx --json").Json()["first_departure"] ==
        "gemm");
}

}  // namespace
}  // namespace tiletune
