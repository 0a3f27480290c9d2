// A limit on the workspace changes no result.

#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"

namespace tiletune::model {
namespace {

// Returns whether any chain was cut.
bool CheckLimited(Rig& rig, const std::string& text) {
  INFO(text);
  const OnnxGraph graph = ParseModel(text);
  const int64_t whole = WorkspaceBytes(CompileFor(rig, graph).compiled.program);
  const Compilation limited = CompileFor(rig, graph, {.max_workspace_bytes = whole / 2});
  const Tensors inputs = RandomInputs(graph);
  CheckClose(RunCompiled(rig, limited, inputs), RunInterpreted(graph, inputs), 1e-4);
  return limited.cuts > 0 && WorkspaceBytes(limited.compiled.program) < whole;
}

TEST_CASE("random chains of convolutions and pools are right in bands", "[slow]") {
  const Lavapipe lavapipe;
  const std::string processor = GENERATE("", "vulkan");
  Rig rig(processor, 2);
  Draw draw(5);
  const int count = processor.empty() ? 15 : 2;
  int cut = 0;
  for (int i = 0; i < count; ++i) {
    const auto window = [&] {
      const Shape steps = {draw.UpTo(2), draw.UpTo(2), draw.UpTo(2) - 1, draw.UpTo(2) - 1};
      return fmt::format("strides = [{},1], dilations = [{},1], pads = [{},1,{},0]", steps[0],
                         steps[1], steps[2], steps[3]);
    };
    const std::array<std::string, 3> windows = {window(), window(), window()};
    const Shape image = {draw.OneOf<int64_t>({1, 1, 1, 3}), 3, 50 + draw.UpTo(20), 7};
    cut +=
        CheckLimited(
            rig,
            fmt::format(
                R"((float{} x, float[48,3,3,2] w1, float[48] wb, float[48,1,3,2] w2, float[2,48,{},2] w3)
           => (float[] y) {{
          a = Conv<{}>(x, w1, wb)  b = Relu(a)  c = {}  d = Conv<{}>(c, w3)  y = Tanh(d) }})",
                FormatDims(image), draw.UpTo(3), windows[0],
                i % 2 == 0 ? "Conv<group = 48, " + windows[1] + ">(b, w2)"
                           : "MaxPool<kernel_shape = [3,2], " + windows[1] + ">(b)",
                windows[2]))
            ? 1
            : 0;
  }
  CHECK(2 * cut >= count);
}

TEST_CASE("batched products, a residual and a normalisation are right in bands") {
  Rig rig("", 2);
  CHECK(CheckLimited(rig, R"((float[6,50,4] q, float[6,4,50] k, float[6,50,4] v) => (float[] y) {
    s = MatMul(q, k)  p = Softmax(s)  r = Sqrt(p)  y = MatMul(r, v) })"));
  CHECK(CheckLimited(rig, R"((float[37,8] x, float[8,200] w1, float[200] wg, float[200,8] w2)
    => (float[] y) { a = MatMul(x, w1)  b = LayerNormalization(a, wg)  c = MatMul(b, w2)
    y = Add(c, x) })"));
}

TEST_CASE("products of halves are right in bands") {
  Rig rig;
  const OnnxGraph graph = ParseModel(R"((float16[64,16] x, float16[16,256] w1, float16[256,16] w2)
    => (float16[] y) { a = MatMul(x, w1)  y = MatMul(a, w2) })");
  const Compilation limited = CompileFor(rig, graph, {.max_workspace_bytes = 24 << 10});
  CHECK(WorkspaceBytes(limited.compiled.program) <= 24 << 10);
  const Tensors inputs = RandomInputs(graph);
  CheckClose(RunCompiled(rig, limited, inputs), RunInterpreted(graph, inputs), 1e-3);
}

TEST_CASE("a band may read only the constant part of a tensor") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  CheckLimited(rig, R"((float[1,3,17,18] x, float[1,3,17,18] w) => (float[] y) {
    from = Constant<value = int64[1] {4}>()  to = Constant<value = int64[1] {24}>()
    axis = Constant<value = int64[1] {2}>()  rows = Constant<value = int64[2] {-1, 40}>()
    a = Concat<axis = 2>(w, x)  b = Slice(a, from, to, axis)  y = Reshape(b, rows) })");
}

}  // namespace
}  // namespace tiletune::model
