// Operators at the edges of what they are defined for.

#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"
#include "tests/support/shell.h"
#include "tests/support/tensors.h"
#include "tuner/api/model/difference.h"
#include "tuner/model/model.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::model {
namespace {

void CheckAgainstOnnxRuntime(const std::string& text) {
  const Sandbox sandbox;
  const OnnxGraph graph = ParseModel(text);
  const Tensors inputs = RandomInputs(graph);
  WriteOnnx(graph, "model.onnx");
  Rig rig;
  CheckClose(RunCompiled(rig, graph, inputs), RunInOnnxRuntime("model.onnx", inputs), 1e-5);
}

std::string ReasonOf(const std::string& text) {
  const std::vector<Unsupported> nodes = PlanModel(ParseModel(text), {}).unsupported;
  return nodes.empty() ? "(accepted)" : nodes.front().reason;
}

std::string AlignedResize(double scale) {
  return fmt::format(R"((float[1,1,2,5] x) => (float[] y) {{
    scales = Constant<value = float[4] {{1,1,1,{}}}>()
    y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , scales) }})",
                     scale);
}

TEST_CASE("aligned corners stay aligned at any scale") {
  for (const double scale : {0.5, 0.6, 1.1, 1.5}) CheckAgainstOnnxRuntime(AlignedResize(scale));
}

TEST_CASE("empty inputs, unbinding and a wide ignore_index are as in ONNX Runtime") {
  for (const char* text : {
           R"((float[3,4] x) => (float[] y) { one = Constant<value = int64 {1}>()
              rows = SplitToSequence<keepdims = 0>(x, one)  y = SequenceAt(rows, one) })",
           R"((float[0] x, int64[0] i, float[2] z) => (float[] y) {
              g = Gather(x, i)  y = Concat<axis = 0>(g, z) })",
           R"((float[0,2] x, float[2] z) => (float[] y) { n = Constant<value = int64 {0}>()
              y = Loop<body = f (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
                d = Identity(c)  row = Gather(x, i)  t = Add(s, row) }>(n, , z) })",
           R"((float[0,1,3] x, float[1,8,3] w, float[1,8,2] wr, float[1,1,2] h) => (float[] y) {
              all, y = LSTM<hidden_size = 2>(x, w, wr, , , h) })",
           R"((float[9,2] x, int32[9] labels) => (float[] y) {
              y = SoftmaxCrossEntropyLoss<ignore_index = 4294967296>(x, labels) })"}) {
    INFO(text);
    CheckAgainstOnnxRuntime(text);
  }
}

TEST_CASE("attention refuses inputs that do not suit each other") {
  for (const char* text : {
           R"((float[1,5,4] x, float[1,2,4] d) => (float[] y) { y, s = LinearAttention<
              q_num_heads = 1, kv_num_heads = 1, update_rule = "gated">(x, x, x, , d) })",
           R"((float[1,5,4] x) => (float[] y) { y, s = LinearAttention<
              q_num_heads = 1, kv_num_heads = 1, update_rule = "delta">(x, x, x, , , x) })",
           "(float[1,1,3,4] x, float[3,4] p) => (float[] y) { y = Attention(x, x, x, , p, p) }"}) {
    INFO(text);
    const std::vector<Unsupported> nodes = PlanModel(ParseModel(text, 29), {}).unsupported;
    REQUIRE(nodes.size() == 1);
    CHECK(nodes[0].cause == Cause::kInvalid);
  }
}

TEST_CASE("a mask with one column is broadcast in opset 23") {
  const auto attend = [](const char* mask) {
    const OnnxGraph graph = ParseModel(
        fmt::format(
            "(float[1,1,3,4] x, float[3,1] m) => (float[] y) {{ y = Attention(x, x, x{}) }}", mask),
        23);
    return RunInterpreted(graph, RandomInputs(graph));
  };
  CheckClose(attend(", m"), attend(""), 1e-5);
}

TEST_CASE("an average does not count what overhangs the padding") {
  const std::string text = R"((float[1,1,4] x) => (float[1,1,3] y) {
    y = AveragePool<kernel_shape = [3], strides = [2], pads = [1,1], ceil_mode = 1,
                    count_include_pad = 1>(x) })";
  CheckAgainstOnnxRuntime(text);
  Rig rig;
  const Tensors inputs = {{"x", Floats({3, 6, 9, 12}, {1, 1, 4})}};
  CHECK(ValuesOf(RunCompiled(rig, ParseModel(text), inputs).at("y")) == Numbers{3, 9, 6});
}

TEST_CASE("ranges and slices reach to the ends of the integers") {
  CheckAgainstOnnxRuntime(R"((float[5] x) => (float[] y, int32[] range) {
    last = Constant<value = int64[1] {-1}>()  end = Constant<value = int64[1] {9223372036854775807}>()
    y = Slice(x, last, end, last, last)
    step = Constant<value = int32 {1000000000}>()  high = Add(step, step)  low = Neg(high)
    range = Range(low, high, step) })");
}

TEST_CASE("an index out of range is an error even where its row makes no difference") {
  const OnnxGraph graph =
      ParseModel(GENERATE("(float[1,3] w, int64[2] i) => (float[] y) { y = Gather(w, i) }",
                          "(float[1] w, int64[2] i) => (float[] y) { y = GatherElements(w, i) }",
                          R"((float[4,3] w, int64[2] i) => (float[] y) {
        first = Constant<value = int64 {0}>()  a = Gather(w, i)  y = Gather(a, first) })"));
  Rig rig;
  const Tensors good = {{"i", TensorOf(Element::kI64, {0, -1})}};
  CheckClose(RunCompiled(rig, graph, good), RunInterpreted(graph, good));
  CHECK_THROWS_WITH(RunCompiled(rig, graph, {{"i", TensorOf(Element::kI64, {0, 5})}}),
                    Says("has an index outside"));
}

TEST_CASE("a small model cannot ask for a huge amount of work before it runs") {
  CHECK_THAT(ReasonOf(R"((float[1] x) => (float[] y) {
    size = Constant<value = int64[1] {2000000000}>()
    a = ConstantOfShape(size)  b = ReduceSum(a)  y = Add(x, b) })"),
             Says("2e+09 operations"));
  CHECK_THAT(ReasonOf(R"((float[1,1,1] x) => (float[] y) {
    y = AveragePool<kernel_shape = [1073741824], pads = [0,1073741823]>(x) })"),
             Says("operations"));
  for (const char* node : {R"(Pad<mode = "edge">(x, pads))", "Resize(x, , , size)"}) {
    CHECK_THAT(ReasonOf(fmt::format(R"((float[1] x) => (float[] y) {{
      size = Constant<value = int64[1] {{2000000000}}>()
      pads = Constant<value = int64[2] {{0, 2000000000}}>()  y = {} }})",
                                    node)),
               Says("samples along one axis"));
  }
  const auto sum_of = [](int count) {
    std::string inputs = "x";
    for (int i = 1; i < count; ++i) inputs += ", x";
    return fmt::format("(float[1] x) => (float[] y) {{ y = Sum({}) }}", inputs);
  };
  CHECK(ReasonOf(sum_of(4096)) == "(accepted)");
  CHECK_THAT(ReasonOf(sum_of(4097)), Says("over 4096 inputs"));
}

TEST_CASE("an output that is a constant of an unsupported type is refused") {
  CHECK_THAT(ReasonOf(R"((float[1] x) => (float[1] y, string[1] label)
    <string[1] label = {"cat"}> { y = Relu(x) })"),
             Says("string is not supported"));
}

TEST_CASE("a mask does not hide the errors beside it") {
  CHECK(CompareTensors(Floats({-3e38, 1, 3}), Floats({-3e38, 1, 2}), false).error == 0.5);
  CHECK(CompareTensors(Floats({-3.000001e38, 2}), Floats({-3e38, 2}), false).error < 1e-6);
  CHECK(CompareTensors(Floats({-65504, 1, 3}), Floats({-65504, 1, 2}), false).error == 0.5);
}

TEST_CASE("any function of doubles can be worked out for a constant") {
  const std::string angles = R"(base = Constant<value = double {10000}>()
    powers = Constant<value = double[3] {0.1, 0.3, -0.7}>()  rates = Pow(base, powers) )";
  CheckAgainstOnnxRuntime("(double[3] x) => (double[] y) {" + angles +
                          "s = Sin(rates)  y = Mul(x, s) }");
  CHECK_THAT(ReasonOf("(double[3] x) => (double[] y) { y = Sin(x) }"),
             Says("not supported for float64"));
  CHECK_THAT(ReasonOf("(double[3] x) => (double[] y) { y = Pow(x, x) }"),
             Says("not supported for float64"));
}

TEST_CASE("a rule for a Gemm of matrices leaves alone one with a batch") {
  const OnnxGraph graph = ParseModel(R"((float[3,3,3] x, float[3,3] w, float[3] wb) => (float[] y) {
    one = Constant<value = float[3] {1, 2, 3}>()
    t = Transpose(x)  g = Gemm(t, w)  y = BatchNormalization(g, wb, wb, wb, one) })",
                                     29);
  Rig rig;
  const Tensors inputs = RandomInputs(graph);
  CheckClose(RunCompiled(rig, graph, inputs), RunInterpreted(graph, inputs), 1e-5);
}

}  // namespace
}  // namespace tiletune::model
