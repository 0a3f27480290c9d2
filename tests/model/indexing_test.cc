// Operators whose places come from a tensor, where ONNX Runtime is no judge.

#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"
#include "tuner/model/model.h"

namespace tiletune::model {
namespace {

TEST_CASE("an index that is out of range ends the run, for every operator that takes one") {
  const std::string text = GENERATE(
      "(float[3,2] x, int64[1,1] i) => (float[] y) { y = GatherND(x, i) }",
      "(float[3,2] x, int64[1,1] i, float[1,2] u) => (float[] y) { y = ScatterND(x, i, u) }",
      "(float[3,2] x, int64[1,1] i, float[1,1] u) => (float[] y) { y = ScatterElements(x, i, u) }",
      "(float[3,1] x, int64[1] i) => (float[] y) { y = ReverseSequence(x, i) }",
      "(float[1,1,1] x, int64[1,1,1] i) => (float[] y) { y = MaxUnpool<kernel_shape = [3]>(x, i) }",
      "(float[1,3,2] x, float[1,1,2] u, int64[1] i) => (float[] y) { y = TensorScatter(x, u, i) }",
      "(float[3,1,2] x, float[1,2,2] w, int32[1] i) => (float[] y) { y = RNN(x, w, w, , i) }",
      "(float[2,1,4,4] x, float[1,4] r, int64[1] i) => (float[] y) { y = RoiAlign(x, r, i) }",
      "(float[1,3] x, int64[1] i) => (float[] y) { y = NegativeLogLikelihoodLoss(x, i) }",
      "(float[1,1,1,2] x, float[3,1] w, int64[1,1] i) => (float[] y) { y = RotaryEmbedding(x, w, "
      "w, i) }");
  INFO(text);
  const OnnxGraph graph = ParseModel(text, 24);
  Rig rig;
  const Compilation compiled = CompileFor(rig, graph);
  Tensors inputs = RandomInputs(graph);
  CheckClose(RunCompiled(rig, compiled, inputs), RunInterpreted(graph, inputs), 1e-5);
  for (const double index : {4.0, -4.0, 2e9}) {
    inputs.at("i").Set(0, index);
    CHECK_THROWS_WITH(RunCompiled(rig, compiled, inputs), Says("node 'y'") && Says("outside"));
  }
}

TEST_CASE("a sample at a place that is no number reads nothing astray") {
  const std::string padding = GENERATE("zeros", "border", "reflection");
  const OnnxGraph graph =
      ParseModel(fmt::format(R"((float[1,1,2,2] x, float[1,1,4,2] g) => (float[] y) {{
    y = GridSample<padding_mode = "{}">(x, g) }})",
                             padding));
  Rig rig;
  const Tensors inputs = {{"x", Floats({1, 2, 3, 4}, {1, 1, 2, 2})},
                          {"g", Floats({NAN, 0, 1e30, -1e30, HUGE_VAL, 0, 0, 0}, {1, 1, 4, 2})}};
  CHECK(RunCompiled(rig, graph, inputs).at("y").At(3) == 2.5);
}

TEST_CASE("TopK takes the earlier of equal values, and a NaN for the largest") {
  const Lavapipe lavapipe;
  const std::string processor = GENERATE("", "vulkan", "cortex-a53", "cortex-a15");
  if (!processor.empty() && Skips(processor)) return;
  const OnnxGraph graph = ParseModel(R"((float[7] x) => (int64[] high, int64[] low) {
    k = Constant<value = int64[1] {5}>()  a, high = TopK(x, k)  b, low = TopK<largest = 0>(x, k) })");
  Rig rig(processor);
  const Tensors inputs = {{"x", Floats({2, NAN, 5, 2, -HUGE_VAL, 5, NAN})}};
  for (const Tensors& outputs : {RunCompiled(rig, graph, inputs), RunInterpreted(graph, inputs)}) {
    CHECK(ValuesOf(outputs.at("high")) == Numbers{1, 6, 2, 5, 0});
    CHECK(ValuesOf(outputs.at("low")) == Numbers{4, 0, 3, 2, 5});
  }
}

TEST_CASE("long rows are ranked, summed and scattered, on two threads") {
  const OnnxGraph graph =
      ParseModel(R"((float[3,50001] x) => (int64[] order, float[] sums, float[] y) {
    k = Constant<value = int64[1] {300}>()  one = Constant<value = int64 {1}>()
    top, order = TopK(x, k)  sums = CumSum(x, one)
    y = ScatterElements<axis = 1, reduction = "add">(x, order, top) })");
  Rig rig("", 2);
  const Tensors inputs = RandomInputs(graph);
  CheckClose(RunCompiled(rig, graph, inputs), RunInterpreted(graph, inputs), 1e-6);
}

TEST_CASE("an assignment to a slice is a map, and so can fuse and run on a GPU") {
  const auto is_one_map = [](const std::string& places) {
    const Graph graph =
        PlanModel(ParseModel(fmt::format(R"((float[7,2] x, float[3,2] u) => (float[] y) {{
      i = Constant<value = int64[3,1] {{{}}}>()  y = ScatterND(x, i, u) }})",
                                         places)),
                  {})
            .graph;
    return graph.Steps().size() == 1 && graph[graph.Steps()[0]].As<Map>() != nullptr;
  };
  CHECK((is_one_map("2, 3, 4") && is_one_map("0, 3, -1")));
  CHECK_FALSE((is_one_map("0, 1, 3") || is_one_map("1, 1, 1")));
}

TEST_CASE("a transposed convolution keeps a NaN within its window") {
  const OnnxGraph graph = ParseModel(R"((float[1,2,3] x, float[2,1,3] w) => (float[] y) {
    y = ConvTranspose<strides = [2]>(x, w) })");
  Rig rig;
  const Tensor y =
      RunCompiled(rig, graph, {{"x", Floats({NAN, 1, 1, 1, 1, 1}, {1, 2, 3})}}).at("y");
  for (size_t i = 0; i < y.size(); ++i) CHECK(std::isnan(y.At(i)) == (i < 3));
}

TEST_CASE("bytes that are resized are rounded, and saturate") {
  const OnnxGraph graph = ParseModel(R"((uint8[4] x) => (uint8[] linear, uint8[] cubic) {
    size = Constant<value = int64[1] {8}>()
    linear = Resize<mode = "linear">(x, , , size)  cubic = Resize<mode = "cubic">(x, , , size) })");
  Rig rig;
  const Tensors outputs =
      RunCompiled(rig, graph, {{"x", TensorOf(Element::kU8, {0, 0, 255, 255})}});
  CHECK(ValuesOf(outputs.at("linear")) == Numbers{0, 0, 0, 64, 191, 255, 255, 255});
  CHECK(ValuesOf(outputs.at("cubic")) == Numbers{0, 0, 0, 58, 197, 255, 255, 255});
}

TEST_CASE("the remainder of reals is exact, however large the quotient") {
  const OnnxGraph graph =
      ParseModel("(float[5] a, float[5] b) => (float[5] y) { y = Mod<fmod = 1>(a, b) }");
  const Tensor a = Floats({3e38, -1e20, 7.5, 16777216, 1e-3});
  const Tensor b = Floats({1e-30, 0.1, -2, 3, HUGE_VAL});
  Rig rig;
  const Tensor y = RunCompiled(rig, graph, {{"a", a}, {"b", b}}).at("y");
  for (size_t i = 0; i < y.size(); ++i) CHECK(y.At(i) == std::fmod(a.At(i), b.At(i)));
}

}  // namespace
}  // namespace tiletune::model
