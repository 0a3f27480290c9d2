// The generated functions, against the C library's.

#include <bit>
#include <cfloat>
#include <cmath>
#include <random>

#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"

namespace tiletune::model {
namespace {

constexpr int kCount = 4001;

// Of every size up to the limit, with the special values first.
Tensor Arguments(double limit, uint64_t seed) {
  Numbers values = {0,   -0., 1, -1, 2,        -2,        0.5,         -0.5,
                    1.5, 2.5, 3, -3, HUGE_VAL, -HUGE_VAL, std::nan("")};
  std::mt19937_64 random(seed);
  std::ranges::shuffle(values, random);
  while (values.size() < kCount) {
    const double share = static_cast<double>(random() % 1000000) / 1e6;
    const double size = values.size() % 2 == 0 ? 12 * share : 1e-30 * std::pow(limit * 1e30, share);
    values.push_back(random() % 2 == 0 ? size : -size);
  }
  return Floats(values);
}

// Each value is within `tolerance` of its own size, or within `floor`.
void CheckEach(const Tensor& x, const Tensor& got, const Tensor& expected, double tolerance,
               double floor) {
  for (size_t i = 0; i < x.size(); ++i) {
    const double ours = got.At(i);
    const double right = expected.At(i);
    const bool is_near = std::isfinite(right) &&
                         std::abs(ours - right) <= std::max(tolerance * std::abs(right), floor);
    if (ours == right || is_near || (std::isnan(ours) && std::isnan(right))) continue;
    FAIL_CHECK("at " << x.At(i) << " it gives " << ours << ", not " << right);
    return;
  }
}

TEST_CASE("each function of reals is accurate, at infinities and NaN too", "[slow]") {
  const std::string processor =
      GENERATE("sse2", "avx2", "avx512", "cortex-a53", "cortex-a15", "vulkan");
  SkipUnlessRuns(processor);
  const Lavapipe lavapipe;
  Rig rig(processor);
  const auto check = [&](const std::string& call, double limit, double tolerance, double floor) {
    CAPTURE(processor, call);
    const OnnxGraph graph = ParseModel(
        fmt::format("(float[{0}] x, float[{0}] z) => (float[{0}] y) {{ y = {1} }}", kCount, call));
    const Tensors inputs = {{"x", Arguments(limit, 1)}, {"z", Arguments(30, 2)}};
    CheckEach(inputs.at("x"), RunCompiled(rig, graph, inputs).at("y"),
              RunInterpreted(graph, inputs).at("y"), tolerance, floor);
  };
  for (const std::string name : {"Floor", "Ceil", "Round", "Sign", "Abs", "Sqrt", "Relu"})
    check(name + "(x)", FLT_MAX, 0, 0);
  for (const std::string name : {"Exp", "Log", "Tanh", "Sigmoid", "Erf", "Atan", "Softplus", "Elu",
                                 "Sinh", "Cosh", "Asinh", "Asin", "Acos", "Reciprocal"})
    check(name + "(x)", FLT_MAX, 2e-6, 2 * FLT_MIN);
  for (const std::string name : {"Sin", "Cos"}) check(name + "(x)", FLT_MAX, 2e-7, FLT_MIN);
  for (const std::string name : {"Min", "Max", "Div"}) check(name + "(x, z)", FLT_MAX, 0, FLT_MIN);
  check("Pow(x, z)", 1e6, 2e-7, 2 * FLT_MIN);
}

TEST_CASE("exponentials, logarithms and softmaxes of doubles keep nearly all of their digits") {
  Rig rig;
  const Tensors inputs = {{"x", TensorOf(Element::kF64,
                                         {0, 1, -1, 1 + 1e-9, 1e-310, 0.3, 709.7, -700, 800, -800,
                                          1e300, HUGE_VAL, -HUGE_VAL, std::nan("")},
                                         {7, 2})}};
  for (const std::string name : {"Exp", "Log", "Softmax"}) {
    INFO(name);
    const OnnxGraph graph =
        ParseModel(fmt::format("(double[7,2] x) => (double[] y) {{ y = {}(x) }}", name));
    CheckEach(inputs.at("x"), RunCompiled(rig, graph, inputs).at("y"),
              RunInterpreted(graph, inputs).at("y"), 2e-13, 0);
  }
}

TEST_CASE("integers of every width wrap, divide and compare as the plain evaluation has them",
          "[slow]") {
  const std::string processor = GENERATE("", "sse2", "cortex-a53", "cortex-a15", "vulkan");
  SkipUnlessRuns(processor);
  const Lavapipe lavapipe;
  Rig rig(processor);
  for (const std::string type : {"int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"}) {
    CAPTURE(processor, type);
    const OnnxGraph graph = ParseModel(fmt::format(
        R"(({0}[203] x, {0}[203] z) => ({0}[] a, {0}[] b, {0}[] c, {0}[] d, bool[] e, float[] f) {{
          a = Mul(x, z)  b = Div(x, z)  c = Mod(x, z)  d = Max(x, z)  e = Less(x, z)
          f = Cast<to = 1>(x) }})",
        type));
    Tensors inputs = RandomInputs(graph);
    std::mt19937_64 random(3);
    for (auto& [name, tensor] : inputs) {
      for (size_t i = 40; i < tensor.bytes.size(); ++i)
        tensor.bytes[i] = std::array<char, 6>{0, 0, -1, -1, -128, 77}[random() % 6];
    }
    CheckClose(RunCompiled(rig, graph, inputs), RunInterpreted(graph, inputs));
  }
}

}  // namespace
}  // namespace tiletune::model
