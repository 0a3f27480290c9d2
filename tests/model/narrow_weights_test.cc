// Weights that a file stores narrow, or that the user has converted, against ONNX Runtime.

#include <deque>

#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"
#include "tests/support/tensors.h"

namespace tiletune::model {
namespace {

// An input whose name starts with "wi" or "wu" has signed or unsigned nibbles.
OnnxGraph ParseNarrow(const std::string& text) {
  OnnxGraph graph = ParseModel(text, 21);
  for (auto& [name, tensor] : graph.constants) {
    if (!name.starts_with("wi") && !name.starts_with("wu")) continue;
    graph.nibbles[name] = {name[1] == 'i', tensor->shape};
    const auto bytes = CeilDiv(ElementCount(tensor->shape), 2);
    tensor = std::make_shared<const Tensor>(
        Tensor{Element::kU8, {bytes}, tensor->bytes.substr(0, bytes)});
  }
  return graph;
}

struct NarrowCase {
  std::string text;
  // In its one workload. Empty if it has none.
  std::string dtype;
  // What its constants may take, for each weight.
  double most_bytes = 0;
  double tolerance = 1e-5;
};

std::string NBits(const std::string& rest, const std::string& attributes,
                  const std::string& inputs = "") {
  return fmt::format(
      "(float[2,3,200] x, {}) => (float[2,3,160] y) {{ y = com.microsoft.MatMulNBits<K=200, N=160, "
      "{}>(x, w, ws{}) }}",
      rest, attributes, inputs);
}

std::string Product(const std::string& weights, const std::string& widening,
                    const std::string& before = "") {
  return fmt::format("(float[5,200] x, {}) => (float[5,160] y) {{ {} k = {} y = MatMul(x, k) }}",
                     weights, before, widening);
}

std::string Conv(const std::string& weights, const std::string& inputs) {
  return fmt::format(
      "(float[1,40,6,6] x, {}) => (float[1,90,4,4] y) {{ k = DequantizeLinear<axis=0>({}) y = "
      "Conv(x, k) }}",
      weights, inputs);
}

std::string Embedding(const std::string& tables, const std::string& nodes) {
  return fmt::format("(int64[4] x, {}) => (float[4,160] y) {{ {} }}", tables, nodes);
}

// Each has about 32,000 weights.
std::vector<NarrowCase> NarrowCases() {
  return {
      {NBits("uint8[160,7,16] w, float[1120] ws", "block_size=32"), "q4", 0.75},
      {NBits("uint8[160,7,16] w, float[160,7] ws, uint8[160,4] wz, float[160] wb",
             "block_size=32, accuracy_level=4", ", wz, , wb"),
       "q4,zeros=yes,act=i8,epilogue=bias", 0.8, 1e-3},
      {NBits("uint8[160,2,128] w, float[160,2] ws, uint8[160,2] wz", "block_size=128, bits=8",
             ", wz"),
       "q8,block=128,zeros=yes", 1.4},
      {NBits("uint8[160,4,16] w, float[160,4] ws", "block_size=64, bits=2"), "q4,zeros=yes", 0.8},
      {NBits("uint8[160,7,16] w, float[160,7] ws, float[160,7] wz", "block_size=32", ", wz"), "f32",
       0.9},
      {Product("uint8[200,160] wi, float[4,160] ws",
               "DequantizeLinear<axis=0, block_size=64>(wi, ws)"),
       "q4", 0.75},
      {Product("uint8[200,160] wi, float[160] ws",
               "com.microsoft.DequantizeLinear<axis=1>(wi, ws)"),
       "q4,block=256", 0.75},
      {Product("uint8[200,160] wu, float[13,160] ws, uint8[13,160] wuz",
               "DequantizeLinear<axis=0, block_size=16>(wu, ws, wuz)"),
       "q4,block=16,zeros=yes", 0.9},
      {Product("uint8[200,160] wi, float[20,160] ws",
               "DequantizeLinear<axis=0, block_size=10>(wi, ws)"),
       "f32", 0.95},
      {Product("int8[200,160] w, float[160] ws", "DequantizeLinear<axis=1>(w, ws)"), "i8w", 1.05},
      {Product("uint8[200,160] w, float ws, uint8 wz", "DequantizeLinear(w, ws, wz)"),
       "q8,zeros=yes", 1.35},
      {Product("int8[200,160] w, float[160] ws", "Mul(ws, c)", "c = Cast<to=1>(w)"), "i8w", 1.05},
      {Product("int8[200,160] w", "Cast<to=1>(w)"), "i8w", 1.05},
      {Product("float16[200,160] w", "Cast<to=1>(w)"), "f16w", 2.05},
      {"(float[5,200] x, uint8[160,200] wi, float[160,7] ws, float[160] wb) => (float[5,160] y) {"
       "k = DequantizeLinear<axis=1, block_size=32>(wi, ws) y = Gemm<transB=1>(x, k, wb) }",
       "q4,epilogue=bias", 0.75},
      {Conv("int8[90,40,3,3] w, float[90] ws", "w, ws"), "i8w", 1.15},
      {Conv("uint8[90,40,3,3] wi, float[90] ws", "wi, ws"), "f32", 0.55},
      {Embedding("uint8[200,160] wi, float[200,5] ws",
                 "y = com.microsoft.GatherBlockQuantized<block_size=32>(wi, x, ws)"),
       "", 0.65},
      {Embedding("uint8[200,80] w, float[200,5] ws, uint8[200,3] wz",
                 "y = com.microsoft.GatherBlockQuantized<block_size=32>(w, x, ws, wz)"),
       "", 0.7},
      {Embedding("int8[200,160] w, float[200] ws",
                 "t = DequantizeLinear<axis=0>(w, ws) y = Gather(t, x)"),
       "", 1.05},
      {Embedding("float16[200,1] wp, float16[160] wf",
                 "p = Cast<to=11>(wp) f = Cast<to=11>(wf) a = Mul(p, f) c = Cos(a) "
                 "t = Cast<to=1>(c) y = Gather(t, x)"),
       "", 4},
  };
}

TEST_CASE("narrow weights stay narrow, and give what ONNX Runtime does", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  std::deque<Rig> rigs;
  for (const char* processor : {"", "vulkan", "cortex-a76", "max"}) {
    if (!Skips(processor)) rigs.emplace_back(processor);
  }
  for (const auto& [text, dtype, most_bytes, tolerance] : NarrowCases()) {
    CAPTURE(text);
    WriteOnnx(ParseNarrow(text), "model.onnx");
    const OnnxGraph graph = ReadOnnx("model.onnx");
    const std::vector<ModelWorkload> workloads = PlanModel(graph, {}).Workloads();
    REQUIRE(workloads.size() == (dtype.empty() ? 0 : 1));
    for (const ModelWorkload& own : workloads)
      CHECK(Spell(own.workload->dtype()) + Spell(*own.workload->epilogue(), {}) == dtype);
    const Tensors inputs = RandomInputs(graph);
    const Tensors expected = RunInOnnxRuntime("model.onnx", inputs);
    for (Rig& rig : rigs) {
      CAPTURE(rig.device.target.isa.name);
      const Compilation compilation = CompileFor(rig, graph);
      CheckClose(RunCompiled(rig, compilation, inputs), expected, tolerance);
      // A panel may be padded.
      CHECK(static_cast<double>(compilation.compiled.constants->size()) <
            32000 * most_bytes * 1.25);
    }
  }
}

TEST_CASE("one packed weight in blocks serves every number of rows", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  const std::string device = GENERATE(" --device cpu", " --device vulkan");
  OnnxGraph graph = ParseNarrow(
      "(float[rows,200] x, uint8[160,7,16] w, float[160,7] ws) => (float[rows,160] y) {"
      "y = com.microsoft.MatMulNBits<K=200, N=160, block_size=32, accuracy_level=4>(x, w, ws) }");
  WriteOnnx(graph, "model.onnx");
  TiletuneJson("model compile model.onnx --dim rows=0..300 --usual rows=1/100 -o model.ttpkg" +
               device);
  const nlohmann::json target = TiletuneJson("model info model.ttpkg")["models"][0]["targets"][0];
  CHECK(target.at("weight_bytes").get<int64_t>() < 32000);
  for (const int rows : {1, 2, 13, 300}) {
    OnnxGraph sized = graph;
    SetDims(sized, {{"rows", rows}});
    const Tensors inputs = RandomInputs(sized);
    CheckClose(RunPackage(graph, inputs, ""), RunInOnnxRuntime("model.onnx", inputs), 1e-3);
  }
}

TEST_CASE("a weight, a scale or a zero point of the wrong size is refused with the right one") {
  const Sandbox sandbox;
  const auto check = [](const std::string& text, const std::string& reason) {
    WriteOnnx(ParseNarrow(text), "model.onnx");
    CheckRefused("model compile model.onnx -o model.ttpkg", reason);
  };
  check(NBits("uint8[160,6,16] w, float[160,7] ws", "block_size=32"),
        "weight has the shape [160, 6, 16], where [160, 7, 16] is expected");
  check(NBits("uint8[160,7,16] w, float[160] ws", "block_size=32"), "where [160, 7] is expected");
  check(NBits("uint8[160,7,16] w, float[160,7] ws, uint8[160,7] wz", "block_size=32", ", wz"),
        "where [160, 4] is expected");
  check(NBits("uint8[160,7,16] w, float[7,160] ws", "block_size=32"), "where [160, 7] is expected");
  check(Embedding("uint8[200,80] w, float[200,5] ws, float[200,3] wz",
                  "y = com.microsoft.GatherBlockQuantized<block_size=32>(w, x, ws, wz)"),
        "zero points are not of its data's type");
  check(NBits("uint8[160,7,16] w, float[160,7] ws", "block_size=0"), "must be a positive size");
  check("(float[2] x, float ws, uint8 wi) => (int8[2] y) { y = QuantizeLinear(x, ws, wi) }",
        "has 4 bits, which can only be dequantised");
}

TEST_CASE("a float model is converted only when asked, says how far it moved, and passes its check",
          "[slow]") {
  const Sandbox sandbox;
  WriteModel(
      "(int64[8] ids, float[1,32,4,4] image, float[300,64] wt, float[64,96] w, float[96] wb, "
      "float[96,32,3,3] wc, "
      "float[96] wm, float[96] wv) => (float[8,96] y, float[1,96,2,2] z) {"
      "e = Gather(wt, ids) p = MatMul(e, w) q = Add(p, wb) y = Relu(q)"
      "c = Conv(image, wc) v = Abs(wv) z = BatchNormalization(c, wb, wb, wm, v) }");
  const auto compile = [](const std::string& options) {
    return TiletuneJson("model compile model.onnx -o model.ttpkg " + options);
  };
  const nlohmann::json plain = compile("");
  CHECK_FALSE(plain.contains("moved"));
  struct Expectation {
    const char* options;
    const char* dtype;
    double most_moved;
    double most_bytes;
  };
  for (const auto& [options, dtype, most_moved, most_bytes] :
       {Expectation{"--weights f16", "dtype=f16w", 1e-3, 0.6},
        {"--weights q8", "dtype=q8,scales=f16", 2e-2, 0.35},
        {"--weights q4 --act i8", "dtype=q4,scales=f16,act=i8", 0.2, 0.3},
        {"--precision bf16", "dtype=bf16", 1e-2, 0.75},
        {"--precision f16", "dtype=f16,acc=f16", 2e-3, 0.75}}) {
    CAPTURE(options);
    const nlohmann::json converted = compile(options);
    CHECK_THAT(converted["workloads"][0]["workload"], Says(dtype));
    CHECK(converted["moved"]["largest"] < most_moved);
    CHECK(converted["moved"]["largest"] > most_moved / 50);
    CHECK(converted["bytes"] < most_bytes * plain["bytes"].get<double>());
    CHECK(TiletuneJson("model run model.ttpkg --time 1ms --check model.onnx")["outcome"] == "ok");
  }
  const Finished lacking =
      Tiletune("model compile model.onnx -o model.ttpkg --precision bf16 --isa sse2 --act i8");
  CHECK_THAT(lacking.err, Says("no instructions for bfloat16") && Says("--act changes nothing"));
  CHECK_THAT(lacking.out, Says("outputs moved"));
}

TEST_CASE("a conversion leaves scales and angles as they are") {
  const Sandbox sandbox;
  const std::string text = GENERATE(
      "(int64[4] x, uint8[100,256] w, float[100,32] ws) => (float[4,512] y) {"
      "y = com.microsoft.GatherBlockQuantized<block_size=16>(w, x, ws) }",
      "(float[1,2,3,64] x, int64[1,3] p, float[100,32] wc, float[100,32] ws) => (float[1,2,3,64] y)"
      "{ y = com.microsoft.RotaryEmbedding(x, p, wc, ws) }",
      "(float[3,64,1] x) => (float[3,64,2] y) { y = DFT(x) }");
  CAPTURE(text);
  WriteOnnx(ParseNarrow(text), "model.onnx");
  const std::string compile = "model compile model.onnx -o model.ttpkg --weights q4";
  CHECK(TiletuneJson(compile)["moved"]["largest"] == 0);
}

TEST_CASE("a weight that would overflow as a half is refused") {
  const Sandbox sandbox;
  WriteModel(
      "(float[2,8] x, float[8,8] w) => (float[2,8] y) {"
      "vast = Constant<value_float=1e9>() k = Mul(w, vast) y = MatMul(x, k) }");
  for (const std::string option : {"--weights f16", "--precision f16"})
    CheckRefused("model compile model.onnx -o model.ttpkg " + option, "too large for a half");
}

TEST_CASE("an option that leaves a quantised weight as it is says so") {
  const Sandbox sandbox;
  WriteOnnx(ParseNarrow(NBits("uint8[160,7,16] w, float[160,7] ws", "block_size=32")),
            "model.onnx");
  CHECK_THAT(Tiletune("model compile model.onnx -o model.ttpkg --weights q8").err,
             Says("already quantised"));
}

TEST_CASE("a model that takes no made-up inputs is converted all the same") {
  const Sandbox sandbox;
  WriteModel(
      "(int64[4] x, float[100,64] w) => (float[4,64] y) {"
      "far = Constant<value_int=100000>() i = Sub(x, far) y = Gather(w, i) }");
  const Finished compile = Tiletune("model compile model.onnx -o model.ttpkg --weights f16");
  CHECK(compile.status == 0);
  CHECK_THAT(compile.err, Says("was not measured"));
}

}  // namespace
}  // namespace tiletune::model
