// Maps as shaders, in each way that their work can be shared among threads.

#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"

namespace tiletune::model {
namespace {

// Returns how many steps were left to the CPU.
size_t CheckOnGpu(Rig& rig, const std::string& text, double tolerance = 1e-4) {
  INFO(text);
  const OnnxGraph graph = ParseModel(text);
  const Compilation compiled = CompileFor(rig, graph);
  const Tensors inputs = RandomInputs(graph);
  CheckClose(RunCompiled(rig, compiled, inputs), RunInterpreted(graph, inputs), tolerance);
  return compiled.placement.reasons.size();
}

TEST_CASE("reductions are right on a GPU for rows of any length, alone and in teams", "[slow]") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  for (const char* shape : {"[3,5,7]", "[9,33,40]", "[2,300,260]", "[70,3,1031]", "[1,2,20000]"}) {
    CHECK(CheckOnGpu(rig, fmt::format(R"((float{} x)
      => (float[] a, float[] b, float[] c, float[] d, float[] e) {{
        a = Softmax(x)  b = ReduceMax<axes = [1]>(x)  c = ReduceL2<axes = [0,2]>(x)
        least = ReduceMin(x)  d = Sub(x, least)  e = LogSoftmax<axis = 1>(x) }})",
                                      shape)) == 0);
  }
  CHECK(CheckOnGpu(rig, "(uint8[5,600] x) => (uint8[] y) { y = ReduceMin<axes = [1]>(x) }", 0) ==
        0);
}

TEST_CASE("a reduction that would outlast a shader's loops goes to the CPU") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  CHECK(CheckOnGpu(rig, "(int32[2000001] x) => (int32[] y) { y = ReduceSum(x) }", 0) == 0);
  CHECK(CheckOnGpu(rig, "(int32[2100001] x) => (int32[] y) { y = ReduceSum(x) }", 0) == 1);
}

TEST_CASE("bytes, conditions and halves are right on a GPU, packed whole or not") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  for (const int length : {7, 64}) {
    CHECK(CheckOnGpu(rig,
                     fmt::format(R"((int8[3,{0}] x, int8[{0}] z, bool[3,1] flag, float[{0}] r)
      => (int8[] a, bool[] b, uint8[] c, float[] d, float16[] h) {{
        most = Max(x, z)  less = Less(x, z)  b = Xor(less, flag)  a = Where(b, most, z)
        c = Cast<to = 2>(a)  t = Cast<to = 10>(r)  d = Cast<to = 1>(t)  h = Neg(t) }})",
                                 length),
                     0) == 0);
  }
}

TEST_CASE("no map reads outside its tensors, as the instrumenting validation layer sees it",
          "[slow]") {
  Lavapipe lavapipe;
  lavapipe.Set("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_GPU_ASSISTED_EXT");
  Rig rig = Rig::ForGpu();
  CheckOnGpu(rig, R"((float[1,5,6,4] x, float[3,37] r, float[4,1,2,2] w1, float[3,4,2,2] w2)
    => (float[] a, float[] b, float[] c, float[] d) {
      pads = Constant<value = int64[4] {1,2,2,1}>()
      t = Transpose<perm = [0,3,1,2]>(x)  a = Conv<group = 4, pads = [1,1,1,1]>(t, w1)
      b = Conv<pads = [1,1,1,1]>(t, w2)  c = Softmax(r)  d = Pad(r, pads) })");
}

}  // namespace
}  // namespace tiletune::model
