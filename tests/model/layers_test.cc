// Operators together, as models have them, against the plain evaluation and ONNX Runtime.

#include <fmt/ranges.h>

#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/shell.h"
#include "tuner/model/model.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::model {
namespace {

const std::string kResidualBlock = R"(
  (float[1,24,14,14] x, float[24,24,3,3] w1, float[24] wb1, float[24,24,3,3] w2, float[24] wb2)
  => (float[1,24,14,14] y) {
    a = Conv<pads = [1,1,1,1]>(x, w1, wb1)
    b = Relu(a)
    c = Conv<pads = [1,1,1,1]>(b, w2, wb2)
    d = Add(c, b)
    y = Relu(d)
  })";

const std::string kMobileBlock = R"(
  (float[2,3,21,19] x, float[8,3,3,3] w0, float[40,8,1,1] w1, float[40] wb1, float[40,1,3,3] w2,
   float[40] wb2, float[8,40,1,1] w3, float[5,8] w4) => (float[2,5] y) {
    low = Constant<value = float {0}>()
    high = Constant<value = float {6}>()
    stem = Conv<pads = [1,1,1,1], strides = [2,2]>(x, w0)
    a = Conv(stem, w1, wb1)
    b = Clip(a, low, high)
    c = Conv<group = 40, pads = [1,1,1,1]>(b, w2, wb2)
    d = HardSwish(c)
    e = Conv(d, w3)
    f = Add(e, stem)
    g = MaxPool<kernel_shape = [3,3], strides = [2,2], ceil_mode = 1>(f)
    h = GlobalAveragePool(g)
    i = Flatten(h)
    y = Gemm<transB = 1>(i, w4)
  })";

const std::string kAttention = R"(
  (float[2,9,24] x, float[2,1,1,9] mask, float[24,24] wq, float[24,24] wk, float[24,24] wv,
   float[24] wb, float[24] wg) => (float[2,9,24] y) {
    split = Constant<value = int64[4] {0,0,3,8}>()
    whole = Shape(x)
    root = Constant<value = float {2.828}>()
    q0 = MatMul(x, wq)  q1 = Add(q0, wb)  q2 = Reshape(q1, split)
    q = Transpose<perm = [0,2,1,3]>(q2)
    k0 = MatMul(x, wk)  k1 = Reshape(k0, split)  k = Transpose<perm = [0,2,3,1]>(k1)
    v0 = MatMul(x, wv)  v1 = Reshape(v0, split)  v = Transpose<perm = [0,2,1,3]>(v1)
    s0 = MatMul(q, k)  s1 = Div(s0, root)  s2 = Add(s1, mask)  s = Softmax(s2)
    o0 = MatMul(s, v)  o1 = Transpose<perm = [0,2,1,3]>(o0)  o2 = Reshape(o1, whole)
    o = Add(o2, x)
    y = LayerNormalization(o, wg, wb)
  })";

const std::string kUpsampling = R"(
  (float[1,6,5,7] x, float[12,3,3,3] w1, float[4,18,2,2] w2) => (float[1,4,9,13] y, int64[1,1,9,13] best) {
    twice = Constant<value = float[4] {1,1,2,2}>()
    a = Conv<group = 2, dilations = [2,1], pads = [2,1,2,1]>(x, w1)
    b = Sigmoid(a)
    c = Mul(a, b)
    d = Concat<axis = 1>(c, x)
    e = Resize<mode = "linear">(d, , twice)
    y = Conv(e, w2)
    best = ArgMax<axis = 1>(y)
  })";

// Outputs that are inputs, constants, views of one another, and read again.
const std::string kOddOutputs = R"(
  (float[3,4] x, float[3,4] w) => (float[3,4] x, float[3,4] w, float[3,4] a, float[3,4] b, float[3,4] c) {
    a = Add(x, w)
    b = Identity(a)
    c = Mul(b, w)
  })";

std::vector<std::string> WorkloadsOf(const std::string& text, Math math = Math::kUsual) {
  std::vector<std::string> all;
  for (const ModelWorkload& layer : PlanModel(ParseModel(text), {math}).Workloads())
    all.push_back(Spell(layer.workload));
  return all;
}

TEST_CASE("blocks of real networks match ONNX Runtime on every processor", "[slow]") {
  const Lavapipe lavapipe;
  const Sandbox sandbox;
  const OnnxGraph graph =
      ParseModel(GENERATE(kResidualBlock, kMobileBlock, kAttention, kUpsampling, kOddOutputs));
  const Tensors inputs = RandomInputs(graph);
  WriteOnnx(graph, "model.onnx");
  const Tensors expected = RunInOnnxRuntime("model.onnx", inputs);
  CheckClose(RunInterpreted(graph, inputs), expected, 1e-5);
  for (const char* processor : {"sse2", "avx2", "avx512", "cortex-a53", "cortex-a15", "vulkan"}) {
    if (Skips(processor)) continue;
    INFO(processor);
    Rig rig(processor, 3);
    CheckClose(RunCompiled(rig, graph, inputs), expected, 1e-4);
  }
}

TEST_CASE("bias, activation and residual join the product, and the channels stay last") {
  CHECK(PlanModel(ParseModel(kResidualBlock), {}).graph.Steps().size() == 4);
  const std::vector<std::string> workloads = WorkloadsOf(kResidualBlock);
  REQUIRE(workloads.size() == 2);
  CHECK_THAT(workloads[0], Says("epilogue=bias+relu"));
  CHECK_THAT(workloads[1], Says("epilogue=bias+residual+relu"));
  CHECK(WorkloadsOf(kMobileBlock).at(1) == "packed_dense:m=220,n=40,k=8,epilogue=bias+relu6");
}

TEST_CASE("a formula joins the product before it, on every back end", "[slow]") {
  const auto [output, tail] = GENERATE(table<std::string, std::string>({
      {"float", "y = HardSwish(b)"},
      {"float", "s = Sigmoid(b)  y = Mul(b, s)"},
      {"float", "s = HardSigmoid(b)  y = Mul(gate, s)"},
      {"float", "s = Mul(b, by_row)  y = LeakyRelu(s)"},
      {"float", "s = PRelu(b, wb)  y = Sub(gate, s)"},
      {"float16", "s = Relu(b)  y = Cast<to = 10>(s)"},
  }));
  CAPTURE(tail);
  const OnnxGraph graph = ParseModel(fmt::format(
      "(float[13,300] x, float[300,21] w, float[21] wb, float[13,21] gate, float[13,1] by_row) => "
      "({}[13,21] y) {{ a = MatMul(x, w)  b = Add(a, wb)  {} }}",
      output, tail));
  CHECK(PlanModel(graph, {}).graph.Steps().size() == 1);

  const Lavapipe lavapipe;
  const Tensors inputs = RandomInputs(graph);
  const Tensors expected = RunInterpreted(graph, inputs);
  for (const char* processor : {"", "sse2", "cortex-a53", "cortex-a15", "vulkan"}) {
    INFO(processor);
    Rig rig(processor, 2);
    CheckClose(RunCompiled(rig, graph, inputs), expected, output == "float" ? 1e-5 : 1e-3);
  }
}

TEST_CASE("Winograd's form is used only with fast math") {
  CHECK_THAT(WorkloadsOf(kResidualBlock).at(0), Says("conv:"));
  CHECK_THAT(WorkloadsOf(kResidualBlock, Math::kFast).at(0),
             Says("packed_dense:") && Says("batch="));
}

TEST_CASE("random convolutions and pools are right", "[full]") {
  const Lavapipe lavapipe;
  Rig rig(GENERATE(as<std::string>(), "", "vulkan"), 2);
  Draw draw(10);
  for (int i = 0; i < (rig.device.gpu ? 15 : 60); ++i) {
    const int64_t groups = draw.OneOf<int64_t>({1, 1, 2, 19});
    const int64_t in = groups == 19 ? 1 : draw.UpTo(40);
    const int64_t out = groups == 19 ? draw.UpTo(2) : draw.UpTo(40);
    const bool is_plain = i % 3 == 0;
    const auto taps = [&] { return is_plain ? 3 : draw.UpTo(4); };
    const auto step = [&] { return is_plain ? 1 : draw.UpTo(2); };
    const auto pad = [&] { return draw.UpTo(3) - 1; };
    const Shape image = {draw.UpTo(2), groups * in, 9 + draw.UpTo(12), 9 + draw.UpTo(12)};
    const Shape weight = {groups * out, in, taps(), taps()};
    const std::string text = fmt::format(
        R"((float{} x, float{} {}, float[{}] wb) => (float[] y) {{
          a = Conv<group = {}, strides = {}, dilations = {}, pads = {}>(x, {}, wb)
          b = Relu(a)
          y = {}<kernel_shape = [2,2], pads = [0,1,1,0], strides = {}>(b) }})",
        FormatDims(image), FormatDims(weight), i % 5 == 0 ? "k" : "w", weight[0], groups,
        FormatDims(Shape{step(), step()}), FormatDims(Shape{step(), step()}),
        FormatDims(Shape{pad(), pad(), pad(), pad()}), i % 5 == 0 ? "k" : "w",
        draw.OneOf({"MaxPool", "AveragePool"}), FormatDims(Shape{step(), step()}));
    INFO(text);
    const OnnxGraph graph = ParseModel(text);
    const Tensors inputs = RandomInputs(graph);
    const Math math = i % 2 == 0 ? Math::kFast : Math::kUsual;
    CheckClose(RunCompiled(rig, graph, inputs, math), RunInterpreted(graph, inputs), 1e-4);
  }
}

// One more node on the tensor, whose shape it changes to match.
std::string RandomNode(Draw& draw, const std::string& x, const std::string& y, Shape& shape) {
  const int64_t axis = draw.UpTo(3) - 1;
  const auto list = [&](const char* suffix, const Shape& values) {
    return fmt::format("{}{} = Constant<value = int64[{}] {{{}}}>()\n", y, suffix, values.size(),
                       fmt::join(values, ","));
  };
  switch (draw.UpTo(8)) {
    case 1:
      shape = {shape[2], shape[0], shape[1]};
      return fmt::format("{} = Transpose<perm = [2,0,1]>({})\n", y, x);
    case 2:
      std::swap(shape[axis], shape[(axis + 1) % 3]);
      return list("s", shape) + fmt::format("{0} = Reshape({1}, {0}s)\n", y, x);
    case 3:
      shape[axis] = (shape[axis] + 1) / 2;
      return list("b", {-1}) + list("e", {-1000}) + list("a", {axis}) + list("s", {-2}) +
             fmt::format("{0} = Slice({1}, {0}b, {0}e, {0}a, {0}s)\n", y, x);
    case 4:
      shape[axis] *= 2;
      return fmt::format("{0}n = Neg({1}) {0} = Concat<axis = {2}>({1}, {0}n)\n", y, x, axis);
    case 5:
      shape = {shape[0] + 1, shape[1] + 2, shape[2] + 3};
      return list("p", {0, 2, 1, 1, 0, 2}) + fmt::format("{0} = Pad<mode = \"{2}\">({1}, {0}p)\n",
                                                         y, x, draw.OneOf({"constant", "edge"}));
    case 6:
      return fmt::format("{0}m = {2}<axes = [{3}]>({1}) {0}h = Tanh({0}m) {0} = Sub({1}, {0}h)\n",
                         y, x, draw.OneOf({"ReduceMax", "ReduceMean", "ReduceL2"}), axis);
    case 7: return fmt::format("{} = LogSoftmax<axis = {}>({})\n", y, axis, x);
    default:
      return fmt::format("{0}s = {2}({1}) {0} = Add({1}, {0}s)\n", y, x,
                         draw.OneOf({"Sin", "Erf", "Atan"}));
  }
}

TEST_CASE("random chains of views, maps and reductions are right when they are fused", "[slow]") {
  const Lavapipe lavapipe;
  Rig rig(GENERATE(as<std::string>(), "", "vulkan"), 2);
  Draw draw(11);
  for (int i = 0; i < (rig.device.gpu ? 60 : 120); ++i) {
    Shape shape = {draw.UpTo(5), draw.UpTo(20), draw.UpTo(70)};
    std::string text = fmt::format("(float{} t0) => (float[] t6) {{\n", FormatDims(shape));
    for (int node = 0; node < 6; ++node)
      text += RandomNode(draw, fmt::format("t{}", node), fmt::format("t{}", node + 1), shape);
    INFO(text);
    const OnnxGraph graph = ParseModel(text + "}");
    const Tensors inputs = RandomInputs(graph);
    CheckClose(RunCompiled(rig, graph, inputs), RunInterpreted(graph, inputs), 1e-4);
  }
}

}  // namespace
}  // namespace tiletune::model
