// Models with branches, loops and state, through the commands and the C API.

#include "agent/runtime/tiletune_runtime.h"
#include "common/files.h"
#include "common/text.h"
#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"
#include "tests/support/tensors.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

// It ends once x has been doubled past 100, which 0 never is.
const std::string kDoubling = R"((float x) => (float y) {
  yes = Constant<value = bool {1}>()  most = Constant<value = float {100}>()
  no_end = Constant<value = int64 {9223372036854775807}>()
  y = Loop<body = b (int64 i, bool c, float s) => (bool more, float t) {
    t = Add(s, s)  more = Less(t, most) }>(no_end, yes, x) })";

TEST_CASE("a recurrent model is tuned, checked, profiled and converted", "[slow]") {
  const Sandbox sandbox;
  WriteModel(
      R"((float[9,2,12] x, float[2,24,12] w, float[2,24,8] wr, float[2,48] wb) => (float[] y) {
    all = GRU<direction = "bidirectional", hidden_size = 8, linear_before_reset = 1>(x, w, wr, wb)
    y = Softmax(all) })");
  CHECK(TiletuneJson("model stats model.onnx")["flops"] == 2 * 9 * 2 * 2 * 24 * (12 + 8));
  const auto compiled = TiletuneJson("model compile model.onnx --tune 1s -o model.ttpkg");
  CHECK(compiled["workloads"].size() == 2);
  CHECK(compiled["check"]["outcome"] == "ok");
  for (const std::string how : {" --time 10ms", " --static"}) {
    double flops = 0;
    std::set<std::string> kinds;
    for (const auto& layer :
         nlohmann::json(TiletuneJson("model perf model.ttpkg -o p.html" + how)["layers"])) {
      kinds.insert(layer["kind"].get<std::string>());
      if (layer["kind"] == "matmul") flops += layer["flops"].get<double>();
    }
    CHECK(kinds == std::set<std::string>{"control", "map", "matmul"});
    CHECK(flops == 2 * 9 * 2 * 2 * 24 * (12 + 8));
  }
  const model::OnnxGraph graph = model::ReadOnnx("model.onnx");
  const Tensors inputs = RandomInputs(graph);
  TiletuneJson("model convert model.onnx -o out.onnx");
  CheckClose(RunPackage(graph, inputs, ""), RunInOnnxRuntime("out.onnx", inputs), 1e-5);
}

TEST_CASE("a check names the first layer that departs, past a branch") {
  const Sandbox sandbox;
  const auto model = [](const char* last) {
    return fmt::format(R"((float[64] x, int64 rate) => (float[64] y) {{
      usual = Constant<value = int64 {{16000}}>()  c = Equal(rate, usual)
      a = If<then_branch = t () => (float[64] p) {{ p = Exp(x) }},
             else_branch = e () => (float[] q) {{ q = Concat<axis = 3>(x, x) }}>(c)
      b = Softmax(a)  y = {}(b) }})",
                       last);
  };
  WriteModel(model("Sqrt"));
  CHECK(TiletuneJson("model stats model.onnx")["operators"]["Exp"] == 1);
  TiletuneJson("model compile model.onnx -o model.ttpkg");
  TiletuneJson("model run model.ttpkg --time 1ms --check model.onnx");
  CheckRefused("model run model.ttpkg", "has taken its else branch");
  WriteModel(model("Exp"));
  CHECK(Tiletune("model run model.ttpkg --check model.onnx --json").Json()["first_departure"] ==
        "y");
}

TEST_CASE("an input that a branch reads can be edited, and a check finds the valid branch") {
  const Sandbox sandbox;
  WriteModel(R"((float[2,3] x, bool c) => (float[] y) {
    y = If<then_branch = t () => (float[] p) { s = Constant<value = int64[1] {5}>()  p = Reshape(x, s) },
           else_branch = e () => (float[] q) { q = Softmax(x) }>(c) })");
  CheckRefused("model edit model.onnx -o out.onnx --rename x q", "already has a 'q'");
  TiletuneJson("model edit model.onnx -o out.onnx --rename x z --transpose z 1,0");
  const Tensor no = Tensor::Zeros(Element::kBool, {});
  const Tensors edited = {{"z", Floats({1, 4, 2, 6, 3, 9}, {3, 2})}, {"c", no}};
  const Tensors expected =
      RunInOnnxRuntime("model.onnx", {{"x", Floats({1, 2, 3, 4, 6, 9}, {2, 3})}, {"c", no}});
  CheckClose(RunInOnnxRuntime("out.onnx", edited), expected, 1e-6);

  fs::rename("out.onnx", "model.onnx");
  TiletuneJson("model compile model.onnx -o model.ttpkg");
  TiletuneJson("model run model.ttpkg --time 1ms --check model.onnx");
  CheckClose(RunPackage(model::ReadOnnx("model.onnx"), edited, " --time 1ms"), expected, 1e-6);
}

TEST_CASE("an application can limit the time of a loop") {
  const Sandbox sandbox;
  WriteModel(kDoubling);
  TiletuneJson("model compile model.onnx -o model.ttpkg");
  const std::unique_ptr<tiletune_model, void (*)(tiletune_model*)> model(
      tiletune_model_open("model.ttpkg", nullptr), tiletune_model_close);
  REQUIRE(model != nullptr);
  const auto run = [&](float x) {
    float y = 0;
    const void* const input = &x;
    void* const output = &y;
    return tiletune_model_run(model.get(), &input, &output, nullptr) == 0 ? fmt::to_string(y)
                                                                          : tiletune_error();
  };
  CHECK(tiletune_model_limit_time(model.get(), 0) != 0);
  REQUIRE(tiletune_model_limit_time(model.get(), 0.2) == 0);
  CHECK_THAT(run(0), Says("has not ended within the time limit"));
  CHECK(run(3) == "192");
}

TEST_CASE("a loop that never ends is stopped, on the device and in a check", "[full]") {
  const Sandbox sandbox;
  WriteModel(kDoubling);
  TiletuneJson("model compile model.onnx -o model.ttpkg");
  WriteFile("x.npy", FormatNpy(Tensor::Zeros(Element::kF32, {})));
  for (const std::string check : {"", " --check model.onnx"}) {
    const Finished run = Tiletune("model run model.ttpkg --input x.npy" + check);
    CHECK(run.status == 1);
    CHECK_THAT(Lowercase(run.out + run.err), Says("timeout") && Says("loop"));
  }
}

TEST_CASE("what is refused is grouped by cause, however many the nodes") {
  const Sandbox sandbox;
  std::string nodes = "t0 = Relu(x)  s = Abs(shape)  r = Reshape(x, s)  m = MatMul(x, shape)";
  for (int i = 0; i < 1000; ++i)
    nodes +=
        fmt::format(" d{0} = Det(x)  c{0} = Custom{0}(x) t{1} = Sum(t{0}, d{0}, c{0})", i, i + 1);
  WriteModel(fmt::format(
      "(float[3,3] x, int64[2] shape) => (float[] t1000, float[] r, float[] m) {{ {} }}", nodes));
  const Finished refused = Tiletune("model compile model.onnx -o model.ttpkg");
  CHECK(refused.status == 2);
  CHECK(Split(refused.err, '\n').size() < 25);
  CHECK_THAT(refused.err, Says("Det 'd0' and 999 more: the operator is not supported") &&
                              Says("and 989 other nodes") &&
                              Says("=0..N', and depends on the model's input 'shape'") &&
                              Says("-> export the model without") &&
                              Says("-> every size needs a bound") && Says("check each --dim"));
  CHECK(TiletuneJson("model stats model.onnx")["unsupported"].size() == 2002);
}

TEST_CASE("models from applications match ONNX Runtime, here, on aarch64 and on a GPU", "[full]") {
  const char* data = std::getenv("TILETUNE_TEST_DATA");
  if (data == nullptr || !fs::exists(fs::path(data) / "deployed"))
    Skip("TILETUNE_TEST_DATA has no deployed folder");
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  Words worker = Emulated("cortex-a76", "tiletune-worker");
  worker.insert(worker.begin(), "--worker");
  const ListeningAgent arm("arm", worker, Emulated("cortex-a76", "tiletune-agent"));
  for (const auto& [name, rate] : {std::pair("silero_vad", 16000),
                                   {"silero_vad", 8000},
                                   {"gtcrn_simple", 0},
                                   {"dtln_1", 0},
                                   {"openseeface_lm0", 0}}) {
    INFO(name << " " << rate);
    const fs::path file = fs::path(data) / "deployed" / fmt::format("{}.onnx", name);
    model::OnnxGraph graph = model::ReadOnnx(file);
    std::string dims;
    for (const std::string& dim : SymbolicDims(graph)) {
      const int extent = dim == "input_dim1" ? rate * 36 / 1000 : 1;
      dims += fmt::format(" --dim {}={}", dim, extent);
      SetDims(graph, {{dim, extent}});
    }
    Tensors inputs = RandomInputs(graph);
    if (rate != 0) inputs.at("sr").Set(0, rate);
    const Tensors expected = RunInOnnxRuntime(file, inputs);
    WriteFile("model.onnx", ReadFile(file));
    for (const std::string& device :
         Words{"", " --agent " + arm.pairing_file, " --device vulkan"}) {
      TiletuneJson("model compile -o model.ttpkg" + dims + device, {file});
      CheckClose(RunPackage(graph, inputs, " --time 10ms" + device), expected, 1e-4);
    }
  }
}

}  // namespace
}  // namespace tiletune
