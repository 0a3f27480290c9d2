// What `model run --check` passes and fails. A package is made wrong by compiling a near miss of
// the model that it is checked against.

#include "tests/support/model_commands.h"
#include "tests/support/tensors.h"
#include "tuner/api/model/difference.h"

namespace tiletune {
namespace {

Finished Check(const model::OnnxGraph& compiled, const model::OnnxGraph& reference,
               const std::string& options = "") {
  WriteOnnx(compiled, "compiled.onnx");
  WriteOnnx(reference, "model.onnx");
  TiletuneJson("model compile compiled.onnx -o model.ttpkg");
  return Tiletune("model run model.ttpkg --check model.onnx --time 1ms --json" + options);
}

// The text has a {} for the part in which they differ.
Finished CheckNearMiss(const std::string& text, const std::string& wrong,
                       const std::string& right) {
  const auto with = [&](const std::string& part) {
    return ParseModel(fmt::format(fmt::runtime(text), part));
  };
  CHECK(Check(with(right), with(right)).status == 0);
  Finished finished = Check(with(wrong), with(right));
  CHECK(finished.status == 1);
  CHECK(finished.Json()["outcome"] == "wrong_result");
  return finished;
}

// In one element of a constant.
model::OnnxGraph WithError(model::OnnxGraph graph, const std::string& constant, double error) {
  Tensor values = *graph.constants.at(constant);
  values.Set(3, values.At(3) + error);
  Freeze(graph, constant, values);
  return graph;
}

// Layers of 3x3 convolutions of bytes, as a quantiser writes them.
model::OnnxGraph QuantisedNetwork(int layers) {
  std::string inputs = "uint8[1,16,12,12] q0";
  std::string nodes =
      R"(step = Constant<value = float {0.02}>()  zero = Constant<value = uint8 {128}>()
    unit = Constant<value = float {0.0012}>()
  )";
  for (int i = 0; i < layers; ++i) {
    inputs += fmt::format(", int8[16,16,3,3] w{0}, float[16] wb{0}", i);
    nodes += fmt::format(
        R"(x{0} = DequantizeLinear(q{0}, step, zero)  k{0} = DequantizeLinear(w{0}, unit)
      c{0} = Conv<pads = [1,1,1,1]>(x{0}, k{0}, wb{0})  q{1} = QuantizeLinear(c{0}, step, zero)
    )",
        i, i + 1);
  }
  return ParseModel(fmt::format(
      "({}) => (float[] y) {{ {} y = DequantizeLinear(q{}, step, zero) }}", inputs, nodes, layers));
}

TEST_CASE("a check fails zeros and NaN that come of an overflow in halves") {
  const Sandbox sandbox;
  const std::string text = R"((float[2,8] x) => (float[] y) {{
    gain = Constant<value = float {{1000000}}>()  a = Mul(x, gain)  b = Cast<to = {}>(a)
    c = Cast<to = 1>(b)  size = ReduceL2(c)  y = Div()";
  CHECK_THAT(CheckNearMiss(text + "a, size) }}", "10", "1").err, Says("all are 0"));
  CHECK_THAT(CheckNearMiss(text + "c, size) }}", "10", "1").err, Says("nan, and should be"));
}

TEST_CASE("a check allows for attention in bfloat16, and holds the other layers as close as ever") {
  const Sandbox sandbox;
  const auto check_against = [](const char* gain) {
    const auto model = [](const char* own) {
      return ParseModel(
          fmt::format(R"((float[2,40,16] x, float[2,16,40] k, float[2,40,32] v) => (float[] y) {{
        gain = Constant<value = float {{{}}}>()  q = Mul(x, gain)  y0 = Exp(q)
        s = MatMul(y0, k)  p = Softmax(s)  y = MatMul(p, v) }})",
                      own));
    };
    WriteOnnx(model("1"), "compiled.onnx");
    WriteOnnx(model(gain), "model.onnx");
    TiletuneJson("model compile compiled.onnx --precision bf16 -o model.ttpkg");
    return Tiletune("model run model.ttpkg --check model.onnx --time 1ms --json");
  };
  CHECK(check_against("1").status == 0);
  CHECK(check_against("1.015").Json()["outcome"] == "wrong_result");
}

TEST_CASE("a check's reference does not overflow where floats would") {
  const Sandbox sandbox;
  const model::OnnxGraph sum =
      ParseModel("(float[2] x) => (float[] y) { a = Neg(x)  y = Sum(x, x, a) }");
  WriteFile("x.npy", FormatNpy(Floats({3e38, 1})));
  CHECK(Check(ParseModel("(float[2] x) => (float[] y) { y = Identity(x) }"), sum, " --input x.npy")
            .status == 0);
}

TEST_CASE("a label must be equal, in a quantised model too") {
  const Sandbox sandbox;
  const Finished finished = CheckNearMiss(R"((float[1,4] x) => (int32[] y) {{
    step = Constant<value = float {{0.01}}>()  first = Constant<value = int32 {{{}}}>()
    q = QuantizeLinear(x, step)  a = ArgMax<axis = 1>(q)  b = Cast<to = 6>(a)  y = Add(b, first) }})",
                                          "880", "900");
  CHECK_THAT(finished.err, Says("is 88") && Says("should be 90"));
}

TEST_CASE("made-up inputs reach a table's last rows, and a mask's padding") {
  const Sandbox sandbox;
  CheckNearMiss(R"((int64[1,32] ids, float[4] x, float[1000,4] w) => (float[] y) {{
    last = Constant<value = int64 {{{}}}>()  i = Min(ids, last)  a = Gather(w, i)
    b = Sqrt(x)  y = Add(a, b) }})",
                "500", "999");
  CheckNearMiss(R"((float[1,8] x, int64[1,8] keep) => (float[] y) {{
    low = Constant<value = float {{{}}}>()  is_kept = Cast<to = 9>(keep)
    a = Where(is_kept, x, low)  y = Softmax(a) }})",
                "0", "-10000");
}

TEST_CASE("a detector's boxes do not hide its scores") {
  const Sandbox sandbox;
  CheckNearMiss(R"((float16[40,2] x) => (float16[] y) {{
    gains = Constant<value = float[2] {{640, {}}}>()  a = Cast<to = 10>(gains)  y = Mul(x, a) }})",
                "0", "1");
}

TEST_CASE("a few pixels of an image may be one level out, and no more") {
  Tensor image = Tensor::Zeros(Element::kU8, {2000});
  const Tensor black = image;
  image.Set(0, 1);
  image.Set(1, 1);
  CHECK(model::AreSameImage(image, black));
  image.Set(2, 1);
  CHECK_FALSE(model::AreSameImage(image, black));
  image = black;
  image.Set(0, 2);
  CHECK_FALSE(model::AreSameImage(image, black));
}

TEST_CASE("a check says when an output is constant") {
  const Sandbox sandbox;
  const model::OnnxGraph graph =
      ParseModel("(float[8] x) => (float[] y) { a = Abs(x)  b = Neg(a)  y = Relu(b) }");
  const Finished finished = Check(graph, graph);
  CHECK(finished.status == 0);
  CHECK_THAT(finished.err, Says("'y' is constant for these inputs"));
}

TEST_CASE("a quantised model is judged layer by layer, and fails at a layer that is wrong") {
  const Sandbox sandbox;
  const model::OnnxGraph graph = QuantisedNetwork(8);
  const Finished right = Check(graph, graph);
  CHECK(right.status == 0);
  CHECK(right.Json()["by_layer"] == true);
  CHECK(right.Json()["output_error"] > right.Json()["tolerance"]);

  const Finished failed = Check(WithError(graph, "wb5", 0.01), graph);
  CHECK(failed.status == 1);
  CHECK_THAT(failed.err, Says("'q6'") && Says("beyond what quantising explains"));
}

TEST_CASE("a tie in one element of a quantised layer excuses no other") {
  const Sandbox sandbox;
  const model::OnnxGraph graph = ParseModel(R"((float[1,200] x, float[200] wb) => (float[] y) {
    step = Constant<value = float {0.1}>()  zero = Constant<value = int8 {0}>()
    q = QuantizeLinear(x, step, zero)  a = DequantizeLinear(q, step, zero)  y = Add(a, wb) })");
  CHECK(Check(WithError(graph, "wb", 0.07), graph).status == 1);
}

TEST_CASE("where a layer quantises twice, a channel that is one step out still fails") {
  const Sandbox sandbox;
  const model::OnnxGraph graph = ParseModel(R"((float[64,200] x, float[200] wb) => (int8[] y) {
    step = Constant<value = float {0.1}>()  zero = Constant<value = int8 {0}>()
    q = QuantizeLinear(x, step, zero)  a = DequantizeLinear(q, step, zero)  b = Add(a, wb)
    y = QuantizeLinear(b, step, zero) })");
  CHECK(Check(WithError(graph, "wb", 0.1), graph).status == 1);
}

TEST_CASE("an empty value, as from an unset variable, is not an option left out") {
  const Sandbox sandbox;
  WriteModel("(float[4] x) => (float[4] y) { y = Relu(x) }");
  TiletuneJson("model compile model.onnx -o model.ttpkg");
  for (const char* option : {"--check", "--input", "--output", "--agent", "--device", "--name"})
    CheckRefused("model run model.ttpkg", "empty value", {option, ""});
}

TEST_CASE("compile says how much was searched") {
  const Sandbox sandbox;
  WriteModel("(float[9,24] x, float[24,40] w) => (float[] y) { y = MatMul(x, w) }");
  const std::string compile = "model compile model.onnx -o model.ttpkg";
  CHECK_THAT(Tiletune("tune model.onnx --total-time 1ms").err, Says("time only for the default"));
  CHECK_THAT(Tiletune(compile).out, Says("0 of 1 workload; for 1, only the default was timed"));
  TiletuneJson("tune model.onnx --trials 4");
  CHECK_THAT(Tiletune(compile).out, Says("1 of 1 workload, in 4 trials"));
}

}  // namespace
}  // namespace tiletune
