#include "tuner/model/rules/rules.h"

#include "kernels/map/byte_table.h"
#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/shell.h"
#include "tests/support/tensors.h"
#include "tuner/model/graph/print.h"
#include "tuner/model/model.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::model {
namespace {

// The operators that are left.
Words Rewritten(OnnxGraph graph, bool is_strict = false) {
  ApplyRules(graph, is_strict);
  Words types;
  for (const Node& node : graph.nodes) types.push_back(node.type);
  return types;
}

// ONNX Runtime must make the same of the model before and after, as we must.
void CheckRewrite(const std::string& text, const Words& left, int opset = 17,
                  double tolerance = 1e-5) {
  const Sandbox sandbox;
  OnnxGraph graph = ParseModel(text, opset);
  CHECK(Rewritten(graph) == left);
  const Tensors inputs = RandomInputs(graph);
  WriteOnnx(graph, "before.onnx");
  const Tensors expected = RunInOnnxRuntime("before.onnx", inputs);
  Rig rig;
  CheckClose(RunCompiled(rig, graph, inputs), expected, tolerance);
  ApplyRules(graph, false);
  WriteOnnx(graph, "after.onnx");
  CheckClose(RunInOnnxRuntime("after.onnx", inputs), expected, tolerance);
}

OnnxGraph Division(const std::string& divisor, const std::string& then = "Neg(q)") {
  const std::string type = divisor.substr(0, divisor.find_first_of("[ "));
  return ParseModel(fmt::format(
      "({0}[2] x) => ({0}[2] y) {{ c = Constant<value = {1}>() q = Div(x, c) y = {2} }}", type,
      divisor, then));
}

TEST_CASE("a division becomes a multiplication only where that is safe") {
  const auto is_multiplied = [](const OnnxGraph& graph, bool is_strict = false) {
    return Rewritten(graph, is_strict).front() == "Mul";
  };
  CHECK(is_multiplied(Division("float {41}")));
  CHECK(is_multiplied(Division("float[2] {3, -7}")));
  CHECK(is_multiplied(Division("double {41}")));
  CHECK_FALSE(is_multiplied(Division("int32 {4}")));
  for (const char* extreme : {"float[2] {3, 0}", "float {3.0e38}"})
    CHECK_FALSE(is_multiplied(Division(extreme)));
  for (const char* rounding :
       {"Floor(q)", "Round(q)", "Ceil(q)", "Sign(q)", "Acosh(q)", "Sqrt(q)", "Div(x, q)"}) {
    CHECK_FALSE(is_multiplied(Division("float {41}", rounding)));
    CHECK(is_multiplied(Division("float {32}", rounding)));
  }
  CHECK_FALSE(is_multiplied(Division("float {41}"), true));
  CHECK(is_multiplied(Division("float[2] {0.25, -8}"), true));
}

TEST_CASE("41 divided by 41 is 1, however far on it is rounded or compared") {
  const OnnxGraph graph = ParseModel(R"((float[1,2] x) => (int32[] whole, bool[] less) {
    c = Constant<value = float {41}>()
    one = Constant<value = float[2,2] {1, 0, 0, 1}>()
    p = Div(x, c)  p1 = MatMul(p, one)  whole = Cast<to = 6>(p1)
    q0 = MatMul(x, one)  q = Div(q0, c)  q1 = Relu(q)  less = Less(q1, one) })");
  Rig rig;
  const Tensors outputs = RunCompiled(rig, graph, {{"x", Floats({41, 82}, {1, 2})}});
  CHECK(ValuesOf(outputs.at("whole")) == Numbers{1, 2});
  CHECK(ValuesOf(outputs.at("less")) == Numbers{0, 0, 0, 0});
}

TEST_CASE("constants are folded, and what does nothing is removed") {
  CheckRewrite(R"((float[2,3,4] x, float[3] w) => (float[2,3,4] y) {
    shape = Shape(x)
    ones = ConstantOfShape<value = float[1] {1}>(shape)
    a = Transpose<perm = [1,2,0]>(x)  b = Transpose<perm = [2,0,1]>(a)
    c = Dropout(b)  d = Cast<to = 1>(c)  unused = Exp(d)
    y = Add(d, ones) })",
               {"Add"});
}

TEST_CASE("a transpose moves into Gemm, and padding into Conv") {
  CheckRewrite(R"((float[5,3] x, float[5,4] z) => (float[3,4] y) {
    t = Transpose(x)  y = Gemm(t, z) })",
               {"Gemm"});
  CheckRewrite(R"((float[1,2,5,5] x, float[3,2,3,3] w) => (float[1,3,5,6] y) {
    pads = Constant<value = int64[8] {0,0,1,0, 0,0,0,2}>()
    p = Pad(x, pads)  y = Conv<pads = [1,1,0,0]>(p, w) })",
               {"Conv"});
}

TEST_CASE("BatchNorm moves into the weights before it") {
  const auto [inputs, layer] =
      GENERATE(std::pair("float[2,3,6,6] x, float[4,3,3,3] w, float[4] wb", "Conv(x, w, wb)"),
               std::pair("float[2,3] x, float[3,4] w, float[4] wb", "Gemm<beta = 2.0>(x, w, wb)"),
               std::pair("float[2,3] x, float[4,3] w", "Gemm<transB = 1, alpha = 0.5>(x, w)"));
  const std::string text = fmt::format(R"(({}, float[4] ws, float[4] wm) => (float[] y) {{
    a = {}  v = Exp(ws)  y = BatchNormalization(a, ws, wm, wm, v) }})",
                                       inputs, layer);
  CheckRewrite(text, {std::string(layer, 4)});
  CHECK(Rewritten(ParseModel(text), true).back() == "BatchNormalization");
}

TEST_CASE("BatchNorm moves into a convolution of any image, but not of a shape that is unchecked") {
  const auto normalised = [](const std::string& image, const std::string& declared,
                             const std::string& first) {
    return Rewritten(ParseModel(fmt::format(R"(({} x, float[2,1,3,3] w, float[2] wm) => (float[] y)
      {} {{ {}  v = Exp(wm)  y = BatchNormalization(a, wm, wm, wm, v) }})",
                                            image, declared, first)));
  };
  CHECK(normalised("float[1,1,H,W]", "", "a = Conv(x, w)") == Words{"Conv"});
  CHECK(normalised("float[1,1,4,4]", "<float[1,2,2,2] a>", "u = Unheard(x)  a = Conv(u, w)") ==
        Words{"Unheard", "Conv", "BatchNormalization"});
}

TEST_CASE("GELU and LayerNorm are recognised, and saved in a form that their opset has") {
  CheckRewrite(R"((float[3,20] x, float[20] wg, float[20] wb) => (float[3,20] y) {
    two = Constant<value = float {2}>()  tiny = Constant<value = float {0.00001}>()
    one = Constant<value = float {1}>()  half = Constant<value = float {0.5}>()
    root = Sqrt(two)
    mean = ReduceMean<axes = [-1]>(x)  d = Sub(x, mean)  square = Pow(d, two)
    variance = ReduceMean<axes = [-1]>(square)  v = Add(variance, tiny)  s = Sqrt(v)
    unit = Div(d, s)  scaled = Mul(unit, wg)  n = Add(scaled, wb)
    a = Div(n, root)  b = Erf(a)  c = Add(b, one)  e = Mul(n, c)  y = Mul(e, half) })",
               {"LayerNormalization", "Gelu"}, GENERATE(11, 17));
}

// The weights have 7 bits, since with more ONNX Runtime saturates on AVX2.
TEST_CASE("layers between dequantising and quantising run in 8 bits") {
  const std::string text = R"(
    (uint8[1,5,7,7] x, float[6,5,3,3] w1, float[6,5,5,4] w2) => (uint8[] y) {
    unit = Constant<value = float {0.016}>()
    step = Constant<value = float {0.02}>()  wide = Constant<value = float {0.3}>()
    steps = Constant<value = float[6] {0.01, 0.02, 0.011, 0.012, 0.013, 0.004}>()
    zero = Constant<value = uint8 {120}>()  low = Constant<value = uint8 {0}>()
    none = Constant<value = int8 {0}>()  nones = Constant<value = int8[6] {0,0,0,0,0,0}>()
    flat = Constant<value = int64[2] {150, 4}>()
    wc = QuantizeLinear(w1, unit, none)  wm = QuantizeLinear(w2, unit, none)
    a = DequantizeLinear(x, step, zero)  k = DequantizeLinear<axis = 0>(wc, steps, nones)
    b = Conv(a, k)  c = Relu(b)  d = QuantizeLinear(c, wide, low)
    e = Flatten(d)  f = DequantizeLinear(e, wide, low)
    wf = Reshape(wm, flat)  m = DequantizeLinear(wf, step, none)
    g = MatMul(f, m)  y = QuantizeLinear(g, wide, zero) })";
  const OnnxGraph graph = ParseModel(text);
  const std::vector<ModelWorkload> layers = PlanModel(graph, {}).Workloads();
  REQUIRE(layers.size() == 2);
  for (const ModelWorkload& layer : layers)
    CHECK_THAT(Spell(layer.workload), Says("dtype=u8") && Says("requant"));
  CheckRewrite(text, Rewritten(graph), 17, 0.01);
}

TEST_CASE("a convolution of bytes is saved in a form that ONNX Runtime has") {
  const auto [type, points, layer] =
      GENERATE(std::tuple("uint8", "3, 3", "ConvInteger"), std::tuple("uint8", "3, 4", "Conv"),
               std::tuple("int8", "3, 3", "ConvInteger"));
  const std::string text = fmt::format(R"(({0}[1,1,3,3] x) => (int8[] y) {{
    step = Constant<value = float {{0.5}}>()  steps = Constant<value = float[2] {{0.125, 0.25}}>()
    zero = Constant<value = int8 {{1}}>()  points = Constant<value = uint8[2] {{{1}}}>()
    bytes = Constant<value = uint8[2,1,1,1] {{5, 1}}>()
    a = DequantizeLinear(x, step)  k = DequantizeLinear<axis = 0>(bytes, steps, points)
    b = Conv(a, k)  y = QuantizeLinear(b, step, zero) }})",
                                       type, points);
  const Words left = Rewritten(ParseModel(text));
  CHECK(std::ranges::count(left, layer) == 1);
  CheckRewrite(text, left, 17, 0);
}

TEST_CASE("pools and sums between 8-bit layers need no division") {
  const std::string text = R"((uint8[1,70,9,8] x) => (uint8[] pooled, uint8[] y) {
    step = Constant<value = float {0.02}>()  wide = Constant<value = float {0.0371}>()
    zero = Constant<value = uint8 {120}>()  low = Constant<value = uint8 {9}>()
    a = DequantizeLinear(x, step, zero)  b = MaxPool<kernel_shape = [3,3], pads = [1,1,1,1]>(a)
    pooled = QuantizeLinear(b, step, zero)  c = DequantizeLinear(pooled, step, zero)
    d = Sub(c, a)  y = QuantizeLinear(d, wide, low) })";
  CheckRewrite(
      text,
      {"MaxPool", "Identity", "DequantizeLinear", "DequantizeLinear", "Sub", "QuantizeLinear"}, 17,
      0);
  CHECK_THAT(Print(PlanModel(ParseModel(text), {}).graph), !Says(" / "));
}

TEST_CASE("an activation of bytes is a table, which every processor reads rightly", "[slow]") {
  const Lavapipe lavapipe;
  const std::string processor =
      GENERATE("sse2", "sse4", "avx2", "avx512", "cortex-a53", "cortex-a15", "vulkan");
  if (Skips(processor)) return;
  Rig rig(processor, 2);
  for (const auto& [type, size] : {std::pair("uint8", 64 * 60 + 37), {"int8", 64 * 60 + 19}}) {
    const OnnxGraph graph = ParseModel(fmt::format(R"(({0}[{1}] x) => ({0}[] y) {{
      step = Constant<value = float {{0.04}}>()  fine = Constant<value = float {{0.0039}}>()
      zero = Constant<value = {0} {{70}}>()  low = Constant<value = {0} {{9}}>()
      a = DequantizeLinear(x, step, zero)  b = Sigmoid(a)  c = QuantizeLinear(b, fine)
      d = DequantizeLinear(c, fine)  e = Mul(a, d)  y = QuantizeLinear(e, step, low) }})",
                                                   type, size));
    const Graph planned = PlanModel(graph, {}).graph;
    REQUIRE(planned.Steps().size() == 1);
    CHECK(KeyOfTable(planned[planned.Steps()[0]].As<Map>()->term));
    const Tensors inputs = RandomInputs(graph);
    CheckClose(RunCompiled(rig, graph, inputs), RunInterpreted(graph, inputs));
  }
}

TEST_CASE("8-bit sums neither lose a fine bias nor overflow") {
  const OnnxGraph graph =
      ParseModel(R"((uint8[1,1] x, uint8[1,40000] z) => (uint8[] y, float[] sum) {
    one = Constant<value = float {1}>()  step = Constant<value = float {0.01}>()
    zero = Constant<value = uint8 {0}>()  bias = Constant<value = float[1] {0.4}>()
    a = DequantizeLinear(x, one)  b = Gemm(a, a, bias)  y = QuantizeLinear(b, step, zero)
    c = DequantizeLinear(z, one)  sum = Gemm<transB = 1>(c, c) })");
  Rig rig;
  const Tensors outputs =
      RunCompiled(rig, graph,
                  {{"x", {Element::kU8, {1, 1}, "\x01"}},
                   {"z", {Element::kU8, {1, 40000}, std::string(40000, '\xff')}}});
  CHECK(ValuesOf(outputs.at("y")) == Numbers{140});
  CHECK(std::abs(outputs.at("sum").At(0) / (40000.0 * 255 * 255) - 1) < 1e-3);
}

}  // namespace
}  // namespace tiletune::model
