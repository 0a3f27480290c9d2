// Branches and loops. The random graphs compare their results with ONNX Runtime's.

#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/shell.h"
#include "tests/support/tensors.h"
#include "tuner/model/graph/print.h"
#include "tuner/model/model.h"

namespace tiletune::model {
namespace {

Tensor Scalar(Element element, double value) {
  return Tabulate(element, {}, [&](size_t) { return value; });
}

Unsupported RefusalOf(const std::string& text) {
  const std::vector<Unsupported> nodes = PlanModel(ParseModel(text), {}).unsupported;
  REQUIRE(nodes.size() == 1);
  return nodes.front();
}

std::string Either(const std::string& then, const std::string& otherwise) {
  return fmt::format(R"((float[4] x, bool c, int64 i) => (float[] y) {{
    y = If<then_branch = a () => (float[] p) {{ {} }}, else_branch = b () => (float[] q) {{ {} }}>(c) }})",
                     then, otherwise);
}

Tensors Choosing(bool condition, int index = 0) {
  return {{"x", Floats({-1, 2, -3, 4})},
          {"c", Scalar(Element::kBool, condition ? 1 : 0)},
          {"i", Scalar(Element::kI64, index)}};
}

// Doubles x until its sum passes 100.
const std::string kDoubling = R"((float[2] x) => (float[2] y) {
  yes = Constant<value = bool {1}>()  most = Constant<value = float {100}>()
  no_end = Constant<value = int64 {9223372036854775807}>()
  y = Loop<body = b (int64 i, bool c, float[2] s) => (bool more, float[2] t) {
    t = Add(s, s)  sum = ReduceSum<keepdims = 0>(t)  more = Less(sum, most) }>(no_end, yes, x) })";

TEST_CASE("only the branch that is taken runs, and only its indices are checked") {
  const OnnxGraph graph = ParseModel(Either("g = Gather(x, i)  p = Add(x, g)", "q = Relu(x)"));
  Rig rig;
  const Compilation compiled = CompileFor(rig, graph);
  CHECK(ValuesOf(RunCompiled(rig, compiled, Choosing(true, 1)).at("y")) == Numbers{1, 4, -1, 6});
  CHECK(ValuesOf(RunCompiled(rig, compiled, Choosing(false, 9)).at("y")) == Numbers{0, 2, 0, 4});
  CHECK(ValuesOf(RunInterpreted(graph, Choosing(false, 9)).at("y")) == Numbers{0, 2, 0, 4});
  CHECK_THROWS_WITH(RunCompiled(rig, compiled, Choosing(true, 9)),
                    Says("Gather node 'g' has an index outside"));
}

TEST_CASE("a branch that is invalid at these shapes is an error only when it is taken") {
  const OnnxGraph graph =
      ParseModel(Either("p = Neg(x)", "s = Constant<value = int64[1] {3}>()  q = Reshape(x, s)"));
  Rig rig;
  CHECK(ValuesOf(RunCompiled(rig, graph, Choosing(true)).at("y")) == Numbers{1, -2, 3, -4});
  const auto names_the_cause =
      Says("else branch, which is invalid at the compiled shapes (Reshape 'q'");
  CHECK_THROWS_WITH(RunCompiled(rig, graph, Choosing(false)), names_the_cause);
  CHECK_THROWS_WITH(RunInterpreted(graph, Choosing(false)), names_the_cause);
}

TEST_CASE("a branch that might be valid is never put off until a run") {
  const Unsupported unknown = RefusalOf(Either("p = Neg(x)", "q = Det(x)"));
  CHECK((unknown.type == "Det" && unknown.node == "q" && unknown.cause == Cause::kUnsupported));
  const Unsupported longer = RefusalOf(Either("p = Neg(x)", "q = Flatten(x)"));
  CHECK(longer.cause == Cause::kRunTimeSize);
  CHECK_THAT(longer.reason, Says("[4] and [4, 1]"));
}

TEST_CASE("a condition that is known leaves no branch, whatever the other side holds") {
  OnnxGraph graph = ParseModel(Either("p = Neg(x)", "q = Det(x)"));
  Freeze(graph, "c", Scalar(Element::kBool, 1));
  CHECK_FALSE(HasJumps(CompileFor(Rig(), graph).compiled.program));
}

TEST_CASE("a loop goes round on the device for as long as its condition holds") {
  const Lavapipe lavapipe;
  const std::string processor = GENERATE("", "vulkan", "cortex-a53", "cortex-a15");
  if (!processor.empty() && Skips(processor)) return;
  Rig rig(processor);
  const Compilation compiled = CompileFor(rig, ParseModel(kDoubling));
  CHECK(ValuesOf(RunCompiled(rig, compiled, {{"x", Floats({1, 2})}}).at("y")) == Numbers{64, 128});
  CHECK(ValuesOf(RunCompiled(rig, compiled, {{"x", Floats({90, 2})}}).at("y")) == Numbers{180, 4});
}

TEST_CASE("a loop's state is replaced all at once") {
  const OnnxGraph graph = ParseModel(R"((float a, float b, int64 n) => (float p, float q) {
    p, q = Loop<body = f (int64 i, bool c, float s, float t) => (bool c, float t, float u) {
      u = Add(s, t) }>(n, , a, b) })");
  Rig rig;
  const Compilation compiled = CompileFor(rig, graph);
  for (const auto& [turns, fibonacci] : {std::pair(-2, 0), {0, 0}, {1, 1}, {10, 55}}) {
    const Tensors inputs = {{"a", Scalar(Element::kF32, 0)},
                            {"b", Scalar(Element::kF32, 1)},
                            {"n", Scalar(Element::kI64, turns)}};
    CHECK(RunCompiled(rig, compiled, inputs).at("p").At(0) == fibonacci);
    CHECK(RunInterpreted(graph, inputs).at("p").At(0) == fibonacci);
  }
}

TEST_CASE("a loop whose results' sizes only a run gives is refused") {
  const Unsupported rows = RefusalOf(R"((float[2] x, int64 n) => (float[] y) {
    y = Loop<body = f (int64 i, bool c) => (bool c, float[2] row) { row = Neg(x) }>(n, ) })");
  CHECK((rows.type == "Loop" && rows.cause == Cause::kRunTimeSize));
}

TEST_CASE("loops that would be unrolled within each other without end are refused") {
  std::string body = "t0 = Concat<axis = 0>(s0, x)";
  for (int depth = 1; depth <= 8; ++depth) {
    body = fmt::format(
        "t{1} = Loop<body = f{1} (int64 i{1}, bool c{1}, float[] s{0}) => (bool c{1}, float[] "
        "t{0}) {{ {2} }}>(n, , s{1})",
        depth - 1, depth, body);
  }
  const std::string text = fmt::format(
      "(float[1] x, float[1] s8) => (float[] t8) {{ n = Constant<value = int64 {{9}}>()  {} }}",
      body);
  CHECK(RefusalOf(text).cause == Cause::kLimit);
}

TEST_CASE("a loop is not unrolled if its turns add up to too much") {
  const Unsupported large = RefusalOf(R"((float[1] x) => (float[] y) {
    n = Constant<value = int64 {4000}>()  size = Constant<value = int64[1] {100000000}>()
    y = Loop<body = f (int64 i, bool c, float[] s) => (bool c, float[] t) {
      all = Expand(i, size)  t = Concat<axis = 0>(s, x) }>(n, , x) })");
  CHECK_THAT(large.reason, Says("too large to unroll"));
}

TEST_CASE("graphs nest only so deep") {
  const auto nested = [](int depth) {
    std::string node = "y0 = Neg(x)";
    for (int i = 1; i <= depth; ++i) {
      node = fmt::format(
          "y{1} = If<then_branch = a () => (float[1] y{0}) {{ {2} }}, else_branch = b () => "
          "(float[1] x) {{ }}>(c)",
          i - 1, i, node);
    }
    return fmt::format("(float[1] x, bool c) => (float[1] y{}) {{ {} }}", depth, node);
  };
  Rig rig;
  const Tensors inputs = {{"x", Floats({3})}, {"c", Scalar(Element::kBool, 1)}};
  CHECK(RunCompiled(rig, ParseModel(nested(kMaxNesting)), inputs).begin()->second.At(0) == -3);
  for (const int depth : {kMaxNesting + 1, 60})
    CHECK_THROWS_WITH(ParseModel(nested(depth)), Says("more than 16 deep"));
}

TEST_CASE(
    "a recurrent layer multiplies its input once, and its steps do not grow with its length") {
  const auto lstm = [](int steps) {
    return ParseModel(
        fmt::format("(float[{},1,24] x, float[1,64,24] w, float[1,64,16] wr) => (float[] y) {{ y = "
                    "LSTM<hidden_size = 16>(x, w, wr) }}",
                    steps));
  };
  const std::vector<ModelWorkload> workloads = PlanModel(lstm(1000), {}).Workloads();
  REQUIRE(workloads.size() == 2);
  CHECK(
      (Spell(workloads[0].workload) == "packed_dense:m=1000,n=64,k=24" && workloads[0].calls == 1));
  CHECK((Spell(workloads[1].workload).starts_with("packed_dense:m=1,n=64,k=16") &&
         workloads[1].calls == 1000));
  const Rig rig;
  CHECK(CompileFor(rig, lstm(1000)).compiled.program.steps.size() ==
        CompileFor(rig, lstm(5)).compiled.program.steps.size());
  CHECK_FALSE(HasJumps(CompileFor(rig, lstm(1)).compiled.program));
  CHECK_THAT(Print(PlanModel(lstm(5), {}).graph), Says("= while %") && Says("body of %"));
}

TEST_CASE("what a loop repeats in vain is done once, ahead of it") {
  const PlannedModel planned = PlanModel(ParseModel(R"((float[4,8] x, float[8,8] w) => (float[] y) {
    n = Constant<value = int64 {7}>()
    y = Loop<body = f (int64 i, bool c, float[4,8] s) => (bool c, float[4,8] t) {
      same = MatMul(x, w)  t = Add(s, same) }>(n, , x) })"),
                                         {});
  CHECK(planned.Workloads().at(0).calls == 1);
}

TEST_CASE("a large body runs on the GPU, and a small loop stays on the CPU") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  for (const int size : {8, 128}) {
    const OnnxGraph graph = ParseModel(
        fmt::format(R"((float[{0},{0}] x, float[{0},{0}] w) => (float[] y, float[] rows) {{
      n = Constant<value = int64 {{2}}>()  a = Tanh(x)
      y, rows = Loop<body = f (int64 i, bool c, float[] s) => (bool c, float[] t, float[] p) {{
        p = MatMul(s, w)  t = Softmax(p) }}>(n, , a) }})",
                    size));
    const Compilation compiled = CompileFor(rig, graph);
    CHECK(compiled.placement.UsesGpu(compiled.placement.bodies.begin()->first) == (size == 128));
    const Tensors inputs = RandomInputs(graph);
    CheckClose(RunCompiled(rig, compiled, inputs), RunInterpreted(graph, inputs), 1e-4);
  }
}

}  // namespace
}  // namespace tiletune::model
