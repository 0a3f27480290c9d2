// Attention in the ways that exporters spell it becomes one kernel, and gives what its nodes would.

#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"
#include "tests/support/shell.h"
#include "tests/support/tensors.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::model {
namespace {

struct Spelling {
  std::string text;
  // Of its one kernel.
  std::string workload;
  int opset = 17;
};

// From q, k and v of [2,4,21,8], with a formula from `raw` to `scores`.
std::string WithScores(const std::string& inputs, const std::string& scores,
                       const std::string& weights = "Identity(p)") {
  return fmt::format(
      R"((float[2,4,21,8] q, float[2,4,37,8] k, float[2,4,37,12] v{}) => (float[] y) {{
      zero = Constant<value = float {{0}}>()  scale = Constant<value = float {{0.35}}>()
      lowest = Constant<value = float {{-3.4e38}}>()  never = Log(zero)
      turned = Transpose<perm = [0,1,3,2]>(k)  raw = MatMul(q, turned)  {}
      p = Softmax<axis = -1>(scores)  nan = IsNaN(p)  weights = {}  y = MatMul(weights, v) }})",
      inputs, scores, weights);
}

const std::string kPlain = "attention:q=21,kv=37,heads=4,d=8,dv=12,batch=2,softmax=";

// With `keep`, which lets each query see so many keys beyond its own number.
std::string WithTriangle(int past, const std::string& scores) {
  return WithScores(
      "",
      fmt::format(
          R"(size = Constant<value = int64[2] {{21,37}}>()  past = Constant<value = int64 {{{}}}>()
      ones = ConstantOfShape<value = float[1] {{1}}>(size)  lower = Trilu<upper = 0>(ones, past)
      keep = Greater(lower, zero)  {})",
          past, scores));
}

std::vector<Spelling> Spellings() {
  const std::string causal =
      "attention:q=21,kv=37,heads=4,d=8,dv=12,batch=2,causal=yes,softmax=plain";
  const std::string added = "low = Where(keep, zero, lowest)  scores = Add(raw, low)";
  return {
      {WithScores("", "scores = Div(raw, scale)"), kPlain + "plain"},
      // Some rows are wholly masked: by a low score, which leaves equal weights, or by minus
      // infinity.
      {WithScores(", bool[2,1,21,1] keep",
                  "low = Where(keep, zero, lowest)  scores = Add(raw, low)"),
       kPlain + "plain"},
      {WithScores(", bool[2,1,21,1] keep", "scores = Where(keep, raw, never)"), kPlain + "plain"},
      {WithScores(", bool[21,1] rows, bool[2,1,1,37] keys",
                  "keep = And(rows, keys)  low = Where(keep, zero, never)  scores = Add(raw, low)",
                  "Where(nan, zero, p)"),
       kPlain + "no_nan"},
      {WithScores(", float[4,21,37] w, float[2,1,21,37] mask",
                  "s = Mul(raw, scale)  t = Tanh(s)  u = Add(t, w)  scores = Add(u, mask)"),
       kPlain + "plain"},
      // Heads are cut from one projection, and those of the keys are repeated.
      {R"((float[1,19,64] x) => (float[] y) {
          sizes = Constant<value = int64[3] {32,16,16}>()  a, b, c = Split<axis = 2>(x, sizes)
          by_head = Constant<value = int64[4] {1,19,-1,8}>()  apart = Constant<value = int64[5] {1,2,1,19,8}>()
          twice = Constant<value = int64[5] {1,2,2,19,8}>()  all = Constant<value = int64[4] {1,4,19,8}>()
          joined = Constant<value = int64[3] {1,19,32}>()  root = Constant<value = float {0.6}>()
          a1 = Reshape(a, by_head)  a2 = Transpose<perm = [0,2,1,3]>(a1)  q = Mul(a2, root)
          b1 = Reshape(b, by_head)  b2 = Transpose<perm = [0,2,1,3]>(b1)  b3 = Reshape(b2, apart)
          b4 = Expand(b3, twice)  b5 = Reshape(b4, all)  b6 = Transpose<perm = [0,1,3,2]>(b5)  k = Mul(b6, root)
          c1 = Reshape(c, by_head)  c2 = Transpose<perm = [0,2,1,3]>(c1)  c3 = Reshape(c2, apart)
          c4 = Expand(c3, twice)  v = Reshape(c4, all)
          s = MatMul(q, k)  p = Softmax<axis = -1>(s)  o = MatMul(p, v)
          t = Transpose<perm = [0,2,1,3]>(o)  y = Reshape(t, joined) })",
       "attention:q=19,kv=19,heads=4,d=8,kv_heads=2,layout=tokens,softmax=plain"},
      {R"((float[6,1,8] q, float[6,8,50] k, float[6,50,8] v) => (float[] y) {
          s = MatMul(q, k)  p = Softmax<axis = 2>(s)  y = MatMul(p, v) })",
       "attention:q=1,kv=50,heads=6,d=8,softmax=plain"},
      {R"((float[2,9,3,8] q, float[2,11,3,8] k, float[2,11,3,8] v) => (float[] y) {
          s = Einsum<equation = "bqhd,bkhd->bhqk">(q, k)  p = Softmax<axis = 3>(s)
          y = Einsum<equation = "bhqk,bkhd->bqhd">(p, v) })",
       "attention:q=9,kv=11,heads=3,d=8,batch=2,layout=tokens,softmax=plain"},
      {R"((float[1,6,20,8] q, float[1,2,20,8] k, float[1,2,20,8] v, bool[20,33] mask, float[1,2,13,8] pk, float[1,2,13,8] pv)
          => (float[] y, float[] nk, float[] nv) { y, nk, nv = Attention<is_causal = 1, softcap = 2.0>(q, k, v, mask, pk, pv) })",
       "attention:q=20,kv=33,heads=6,d=8,kv_heads=2,causal=yes", 23},
      {R"((float16[1,2,20,8] q, float16[1,2,33,8] k, float16[1,2,33,8] v) => (float[] y) {
          h = Attention(q, k, v)  y = Cast<to = 1>(h) })",
       "attention:q=20,kv=33,heads=2,d=8,dtype=f16w", 23},
      {R"((float[1,2,8,21] q, float[1,2,8,37] k, float[1,2,12,37] v) => (float[] y) {
          t = Transpose<perm = [0,1,3,2]>(q)  s = MatMul(t, k)  p = Softmax(s)
          u = Transpose<perm = [0,1,3,2]>(p)  y = MatMul(v, u) })",
       "attention:q=21,kv=37,heads=2,d=8,dv=12,softmax=plain"},
      {WithScores("", "top = ReduceMax<axes = [3]>(raw)  scores = Sub(raw, top)"),
       kPlain + "plain"},
      {WithTriangle(16, added), causal},
      {WithTriangle(16, "scores = Where(keep, raw, never)"), causal},
      {WithTriangle(16,
                    "pad = Mul(lower, lowest)  s = Add(raw, pad)  scores = Where(keep, s, lowest)"),
       kPlain + "plain"},
      {WithTriangle(16, R"(low = Where(keep, zero, never)  band = Trilu(lower)
          on = Greater(band, zero)  scores = Where(on, raw, low))"),
       kPlain + "plain"},
      {WithTriangle(15, added), kPlain + "plain"},
      {WithTriangle(16, "scores = Where(keep, raw, zero)"), kPlain + "plain"},
  };
}

TEST_CASE("each spelling of attention becomes one kernel") {
  const Spelling spelling = GENERATE(from_range(Spellings()));
  CAPTURE(spelling.text);
  const std::vector<ModelWorkload> layers =
      PlanModel(ParseModel(spelling.text, spelling.opset), {}).Workloads();
  REQUIRE(layers.size() == 1);
  CHECK(Spell(layers[0].workload) == spelling.workload);
}

TEST_CASE("fused attention gives what its nodes do, in masked rows too", "[slow]") {
  const Lavapipe lavapipe;
  Draw draw(29);
  const std::string processor = GENERATE("", "cortex-a53", "vulkan");
  if (Skips(processor)) return;
  Rig rig(processor, 2);
  for (const Spelling& spelling : Spellings()) {
    CAPTURE(processor, spelling.text);
    const OnnxGraph graph = ParseModel(spelling.text, spelling.opset);
    const Tensors inputs = RandomInputs(graph);
    const Tensors expected = RunInterpreted(graph, inputs);
    const double tolerance = spelling.workload.ends_with("f16w") ? 2e-3 : 1e-5;
    CheckClose(RunCompiled(rig, graph, inputs), expected, tolerance);
    if (processor.empty())
      CheckClose(RunCompiled(rig, CompileFor(rig, graph, {}, &draw), inputs), expected, tolerance);
  }
}

TEST_CASE("weights that are only rounded to halves are fused too") {
  const OnnxGraph graph =
      ParseModel(R"((float16[2,20,8] q, float16[2,8,33] k, float16[2,33,8] v) => (float16[] y) {
    s = MatMul(q, k)  f = Cast<to = 1>(s)  p = Softmax(f)  h = Cast<to = 10>(p)  y = MatMul(h, v) })");
  CHECK_THAT(Spell(PlanModel(graph, {}).Workloads().at(0).workload), Says("attention:"));
  Rig rig;
  const Tensors inputs = RandomInputs(graph);
  CheckClose(RunCompiled(rig, graph, inputs), RunInterpreted(graph, inputs), 2e-3);
}

TEST_CASE("a triangle of any size is a causal mask") {
  OnnxGraph graph = ParseModel(R"((float[2,n,8] q, float[2,8,n] k, float[2,n,8] v) => (float[] y) {
    zero = Constant<value = float {0}>()  never = Log(zero)  s = MatMul(q, k)  size = Shape<start = 1>(s)
    ones = ConstantOfShape<value = float[1] {1}>(size)  lower = Trilu<upper = 0>(ones)  hide = Equal(lower, zero)
    low = Where(hide, never, zero)  scores = Add(s, low)  p = Softmax(scores)  y = MatMul(p, v) })");
  OnnxGraph fixed = graph;
  SetDims(fixed, {{"n", 45}});
  graph.ranges = {{"n", {1, 100}}};
  CHECK_THAT(Spell(PlanModel(graph, {}).Workloads().at(0).workload), Says("causal=yes"));
  Rig rig;
  const Tensors inputs = RandomInputs(fixed);
  CheckClose(RunCompiled(rig, graph, inputs), RunInterpreted(fixed, inputs), 1e-5);
}

TEST_CASE("heads are read where they lie, with no step of their own") {
  CHECK(PlanModel(ParseModel(Spellings()[5].text), {}).graph.Steps().size() == 1);
}

TEST_CASE("attention is left as it is where its weights are wanted too, or its rounding matters") {
  const auto is_fused = [](const std::string& text, Math math) {
    return Spell(PlanModel(ParseModel(text), {math}).Workloads().at(0).workload)
        .starts_with("attention");
  };
  std::string text = WithScores("", "scores = Identity(raw)");
  CHECK(is_fused(text, Math::kUsual));
  CHECK_FALSE(is_fused(text, Math::kStrict));
  CHECK_FALSE(
      is_fused(WithScores("", "top = ReduceMax(raw)  scores = Div(raw, top)"), Math::kUsual));
  CHECK_FALSE(is_fused(text.replace(text.find("float[] y"), 0, "float[] p, "), Math::kUsual));
}

TEST_CASE("one kernel takes any number of queries, and reads a growing cache in place", "[slow]") {
  const Lavapipe lavapipe;
  const std::string processor = GENERATE("", "cortex-a76", "vulkan");
  if (Skips(processor)) return;
  Rig rig(processor, 2);
  OnnxGraph graph = ParseModel(
      R"((float[1,4,n,8] q, float[1,2,n,8] k, float[1,2,n,8] v, bool[n,total] mask, float[1,2,past,8] pk, float[1,2,past,8] pv)
      => (float[] y, float[] nk, float[] nv) { y, nk, nv = Attention<is_causal = 1>(q, k, v, mask, pk, pv) })",
      24);
  const OnnxGraph plain = graph;
  graph.ranges = {{"n", {1, 100}}, {"past", {0, 4000}}, {"total", {1, 4100}}};
  graph.states = {{"nk", "pk"}, {"nv", "pv"}};
  const Compilation compiled = CompileFor(rig, graph);
  // The scores would take 6.6 MB.
  CHECK(WorkspaceBytes(compiled.compiled.program) < 3 << 20);

  std::vector<Tensors> inputs;
  std::vector<Tensors> expected;
  Tensors cache;
  for (int64_t past = 0; const int64_t n : {87, 1, 3, 16, 21, 1}) {
    OnnxGraph fixed = plain;
    SetDims(fixed, {{"n", n}, {"past", past}, {"total", past + n}});
    Tensors& given = inputs.emplace_back(RandomInputs(fixed, past += n));
    for (const auto& [name, tensor] : cache) given[name] = tensor;
    const Tensors outputs = RunInterpreted(fixed, given);
    cache = {{"pk", outputs.at("nk")}, {"pv", outputs.at("nv")}};
    expected.push_back({{"y", outputs.at("y")}});
    for (const char* name : {"pk", "pv"}) given.erase(name);
  }
  for (size_t i = 0; const Tensors& outputs : RunHeldOpen(rig, compiled, inputs))
    CheckClose(outputs, expected[i++], 1e-5);
}

TEST_CASE("a shader that suits few keys still reaches the last of many", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  WriteOnnx(
      ParseModel(R"((float[1,1,1,256] q, float[1,1,n,256] k, float[1,1,n,256] v) => (float[] y) {
    y = Attention(q, k, v) })",
                 24),
      "model.onnx");
  TiletuneJson(
      "model compile model.onnx -o model.ttpkg --device vulkan --dim n=1..16384 --usual n=8");
  const auto write = [](const char* file, int64_t rows, double last) {
    WriteFile(file, FormatNpy(Tabulate(Element::kF32, {1, 1, rows, 256}, [&](size_t i) {
                return static_cast<int64_t>(i) < rows * 128 ? 0 : last;
              })));
  };
  write("q.npy", 1, 0);
  write("k.npy", 16384, 0);
  write("v.npy", 16384, 2);
  TiletuneJson(
      "model run model.ttpkg --input q=q.npy --input k=k.npy --input v=v.npy --output y.npy --time "
      "1ms");
  CHECK(ValuesOf(ParseNpy(ReadFile("y.npy"), Element::kF32, "y")) == Numbers(256, 1));
}

}  // namespace
}  // namespace tiletune::model
