// Kernels whose sizes a run decides. The random graphs compare the operators with ONNX Runtime.

#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/errors.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"

namespace tiletune::model {
namespace {

OnnxGraph Opened(const std::string& text, const DimRanges& ranges) {
  OnnxGraph graph = ParseModel(text);
  graph.ranges = ranges;
  return graph;
}

// Against the same model with its shapes fixed. A driver would compile its shaders for each run
// that is not held open.
void CheckAt(Rig& rig, const OnnxGraph& graph, const Compilation& compiled,
             const std::vector<std::string>& names, const std::vector<Shape>& runs) {
  std::vector<Tensors> inputs;
  std::vector<Tensors> expected;
  for (const Shape& extents : runs) {
    OnnxGraph fixed = graph;
    for (size_t i = 0; i < names.size(); ++i) SetDims(fixed, {{names[i], extents[i]}});
    expected.push_back(RunInterpreted(fixed, inputs.emplace_back(RandomInputs(fixed))));
  }
  const std::vector<Tensors> held_open = RunHeldOpen(rig, compiled, inputs);
  for (size_t i = 0; i < runs.size(); ++i) {
    CAPTURE(runs[i]);
    CheckClose(held_open[i], expected[i], 1e-4);
    if (!rig.device.gpu) CheckClose(RunCompiled(rig, compiled, inputs[i]), expected[i], 1e-4);
  }
}

TEST_CASE("products with any config are right at the bounds, and across tile edges", "[slow]") {
  const Lavapipe lavapipe;
  const auto [processor, threads] = GENERATE(
      std::pair<std::string, int>("", 2), std::pair<std::string, int>("cortex-a76", 1),
      std::pair<std::string, int>("cortex-a15", 1), std::pair<std::string, int>("vulkan", 1));
  if (Skips(processor)) return;
  Rig rig(processor, threads);
  Draw draw(26);
  const OnnxGraph graph = Opened(
      R"((float[b,m,19] x, float[19,37] w, float[37] wb, float[b,m,k] p, float[b,k,n] q,
          float[b,5,k,n] image, float[7,5,3,3] wc) => (float[] y, float[] z, float[] c) {
        s = MatMul(x, w)  t = Add(s, wb)  y = Relu(t)
        u = MatMul(p, q)  z = Softmax(u)
        c = Conv<pads = [1,2,2,1], strides = [2,1]>(image, wc) })",
      {{"b", {0, 3}}, {"m", {0, 70, {6, 33}}}, {"k", {0, 40, {12}}}, {"n", {1, 50, {24}}}});
  for (int round = 0; round < (processor.empty() ? 3 : 1); ++round) {
    CheckAt(rig, graph, CompileFor(rig, graph, {}, &draw), {"b", "m", "k", "n"},
            {{0, 1, 1, 1},
             {1, 0, 3, 2},
             {3, 70, 40, 50},
             {1, 2, 0, 3},
             {1, 1, 1, 1},
             {2, 7, 9, 17},
             {1, 33, 16, 31}});
  }
}

TEST_CASE("Winograd's algorithm takes an image of any size") {
  Rig rig;
  const OnnxGraph graph = Opened(R"((float[1,32,h,v] x, float[32,32,3,3] w) => (float[] y) {
    c = Conv<pads = [1,1,1,1]>(x, w)  y = Relu(c) })",
                                 {{"h", {1, 30, {28}}}, {"v", {1, 30, {28}}}});
  CHECK_THAT(Spell(PlanModel(graph, {Math::kFast}).Workloads().at(0).workload), Says("batch=36"));
  CheckAt(rig, graph, CompileFor(rig, graph, {Math::kFast}), {"h", "v"},
          {{1, 1}, {4, 8}, {7, 10}, {30, 29}});
}

TEST_CASE("the kernels for several numbers of rows share one packed weight") {
  const std::string text = "(float[m,256] x, float[256,256] w) => (float[] y) { y = MatMul(x, w) }";
  const CompiledModel compiled =
      CompileFor(Rig(), Opened(text, {{"m", {1, 512, {16, 128}}}})).compiled;
  CHECK(compiled.program.steps.size() >= 4);
  CHECK(compiled.constants->size() < 256 * 256 * 4 * 11 / 10);
}

TEST_CASE("a size that the data decides needs a bound, and to pass that is an error") {
  const std::string text = R"((int64 n) => (int64[] y) {
    zero = Constant<value = int64 {0}>()  one = Constant<value = int64 {1}>()
    y = Range(zero, n, one) })";
  const std::vector<Unsupported> refused = PlanModel(ParseModel(text), {}).unsupported;
  REQUIRE(refused.size() == 1);
  CHECK_THAT(refused[0].reason, Says("--dim y=0..N"));

  Rig rig;
  const Compilation compiled = CompileFor(rig, Opened(text, {{"y", {0, 3}}}));
  const auto up_to = [&](double n) {
    return ValuesOf(
        RunCompiled(rig, compiled, {{"n", Tabulate(Element::kI64, {}, [&](size_t) { return n; })}})
            .at("y"));
  };
  CHECK(up_to(-2).empty());
  CHECK(up_to(3) == Numbers{0, 1, 2});
  CHECK_THROWS_WITH(up_to(4), Says("'y'") && Says("3"));
}

TEST_CASE("a lower bound rises to the least size that the model takes, unless a branch needs it") {
  const auto least = [](const std::string& nodes) {
    const std::string text = "(float[1,1,n] x, bool c) => (float[] y) {" + nodes + "}";
    return PlanModel(Opened(text, {{"n", {1, 99}}}), {}).graph.symbols().at(0).symbol.low;
  };
  CHECK(least(R"(a = MaxPool<kernel_shape = [4], strides = [4]>(x)
                 y = MaxPool<kernel_shape = [3]>(a))") == 12);
  CHECK(least(R"(y = If(c) <then_branch = t() => (float[] p) { p = MaxPool<kernel_shape = [4]>(x) },
                            else_branch = e() => (float[] q) { q = Relu(x) }>)") == 1);
}

TEST_CASE("a reduction runs over a quotient of open sizes") {
  Rig rig;
  const OnnxGraph graph = Opened(R"((float[a] x, float[b,n] z) => (float[] y) {
    rows = Shape(x)  rest = Constant<value = int64[1] {-1}>()  shape = Concat<axis = 0>(rows, rest)
    r = Reshape(z, shape)  y = ReduceMax<axes = [1]>(r) })",
                                 {{"a", {1, 6}}, {"b", {1, 6}}, {"n", {1, 36}}});
  CheckAt(rig, graph, CompileFor(rig, graph), {"a", "b", "n"}, {{1, 6, 36}, {2, 2, 17}, {6, 3, 2}});
}

TEST_CASE("a slice goes backwards from a computed start, even on an empty axis") {
  Rig rig;
  const Compilation compiled =
      CompileFor(rig, Opened(R"((float[n] x, int64[1] start) => (float[] y) {
    end = Constant<value = int64[1] {-9}>()  axis = Constant<value = int64[1] {0}>()
    step = Constant<value = int64[1] {-1}>()  y = Slice(x, start, end, axis, step) })",
                             {{"n", {0, 4}}}));
  const auto reversed = [&](int64_t n) {
    const Tensors inputs = {{"x", Tabulate(Element::kF32, {n}, [](size_t i) { return i; })},
                            {"start", Tabulate(Element::kI64, {1}, [](size_t) { return 2; })}};
    return ValuesOf(RunCompiled(rig, compiled, inputs).at("y"));
  };
  CHECK(reversed(4) == Numbers{2, 1, 0});
  CHECK(reversed(0).empty());
}

TEST_CASE("a loop has as many rows as it takes turns, up to their bound") {
  Rig rig;
  const Compilation compiled = CompileFor(rig, Opened(R"((float x) => (float last, float[] rows) {
    yes = Constant<value = bool {1}>()  most = Constant<value = float {100}>()
    no_end = Constant<value = int64 {9223372036854775807}>()
    last, rows = Loop<body = b (int64 i, bool c, float s) => (bool more, float t, float row) {
      t = Add(s, s)  more = Less(t, most)  row = Identity(s) }>(no_end, yes, x) })",
                                                      {{"last", {0, 3}}}));
  const auto from = [&](double x) {
    return ValuesOf(
        RunCompiled(rig, compiled, {{"x", Tabulate(Element::kF32, {}, [&](size_t) { return x; })}})
            .at("rows"));
  };
  CHECK(from(60) == Numbers{60});
  CHECK(from(13) == Numbers{13, 26, 52});
  CHECK_THROWS_WITH(from(12), Says("more than the 3 turns"));
}

TEST_CASE("random numbers have their distribution, and follow from the seed alone") {
  Rig rig;
  const OnnxGraph graph = Opened(R"((float[n] x) => (float[] u, float[] g, float[] other) {
    u = RandomUniformLike<low = 2.0, high = 4.0, seed = 1.0>(x)
    g = RandomNormalLike<mean = 1.0, scale = 3.0, seed = 1.0>(x)
    other = RandomNormalLike<mean = 1.0, scale = 3.0, seed = 2.0>(x) })",
                                 {{"n", {1, 20000}}});
  const Tensors inputs = {{"x", Tensor::Zeros(Element::kF32, {20000})}};
  const Tensors drawn = RunCompiled(rig, graph, inputs);
  const auto moments = [&](const std::string& name) {
    const Numbers x = ValuesOf(drawn.at(name));
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / 20000;
    return std::pair(mean,
                     std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / 20000 - mean * mean);
  };
  CHECK(
      (std::abs(moments("u").first - 3) < 0.02 && std::abs(moments("u").second - 1.0 / 3) < 0.01));
  CHECK((std::abs(moments("g").first - 1) < 0.1 && std::abs(moments("g").second - 9) < 0.4));
  CHECK(drawn.at("g").bytes != drawn.at("other").bytes);
  CheckClose(RunCompiled(rig, graph, inputs), drawn);
}

}  // namespace
}  // namespace tiletune::model
