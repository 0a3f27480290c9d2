// Small models whose results are known, and that a careless rewrite or formula gets wrong.

#include <cmath>
#include <numeric>

#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"

namespace tiletune::model {
namespace {

// The CPU, and the GPU in the test's next round.
class Bench {
 public:
  // Gives y. The values of each input, or of a constant whose name starts with 'w', are repeated
  // to fill it.
  Numbers Run(const std::string& text, const std::map<std::string, Numbers>& values) {
    UNSCOPED_INFO(rig_.device.name << ": " << text);
    OnnxGraph graph = ParseModel(text);
    Tensors inputs = RandomInputs(graph);
    for (const auto& [name, pattern] : values) {
      Tensor tensor = inputs.contains(name) ? inputs.at(name) : *graph.constants.at(name);
      for (size_t i = 0, size = tensor.size(); i < size; ++i)
        tensor.Set(i, pattern[i % pattern.size()]);
      if (inputs.contains(name)) {
        inputs[name] = tensor;
      } else {
        Freeze(graph, name, tensor);
      }
    }
    return ValuesOf(RunCompiled(rig_, graph, inputs).at("y"));
  }

  double First(const std::string& text, const std::map<std::string, Numbers>& values) {
    return Run(text, values).at(0);
  }

 private:
  const Lavapipe lavapipe_;
  Rig rig_{GENERATE(as<std::string>(), "", "vulkan")};
};

Approx Near(double value, double share = 1e-5) { return Approx(value).epsilon(share).scale(0); }

Numbers Counting(size_t count, double from = 0) {
  Numbers values(count);
  std::iota(values.begin(), values.end(), from);
  return values;
}

TEST_CASE("a step that follows a product twice is done twice") {
  Bench bench;
  const auto twice = [&](const char* product, const char* step, const char* operand) {
    return bench.First(
        fmt::format(R"((float[1,1,1,1] x, float[1,1,1,1] w, float wc) => (float[] y) {{
          a = {0}(x, w)  b = {1}(a{2})  y = {1}(b{2}) }})",
                    product, step, operand),
        {{"x", {2}}, {"w", {1}}, {"wc", {0.5}}});
  };
  for (const char* product : {"MatMul", "Conv"}) {
    CHECK(twice(product, "Mul", ", wc") == 0.5);
    CHECK(twice(product, "Div", ", wc") == 8);
    CHECK(twice(product, "Add", ", wc") == 3);
    CHECK(twice(product, "Tanh", "") == Near(std::tanh(std::tanh(2))));
    CHECK(twice(product, "Sigmoid", "") == Near(1 / (1 + std::exp(-1 / (1 + std::exp(-2))))));
  }
}

TEST_CASE("an output of a convolution depends on its own window alone", "[slow]") {
  Bench bench;
  constexpr int kSide = 24;
  const double bright = GENERATE(1e6, NAN);
  Numbers x(size_t{32} * kSide * kSide);
  x[7 * kSide + 7] = bright;
  const Numbers y = bench.Run(R"((float[1,32,24,24] x, float[32,32,3,3] w) => (float[] y) {
    y = Conv<pads = [1,1,1,1]>(x, w) })",
                              {{"x", x}, {"w", {0.3, -0.7, 0.9, 0.1}}});
  int wrong = 0;
  for (int i = 0; i < std::ssize(y); ++i) {
    const bool sees_it = std::abs(i % kSide - 7) <= 1 && std::abs(i / kSide % kSide - 7) <= 1;
    wrong += sees_it == (y[i] == 0) ? 1 : 0;
  }
  CHECK(wrong == 0);
}

TEST_CASE("halves are floats between the nodes of a norm, a softmax and a product") {
  Bench bench;
  CHECK(bench.First(R"((float16[1,4] x, float16 w) => (float16[] y) {
    a = Pow(x, w)  b = ReduceMean<axes = [-1]>(a)  c = Sqrt(b)  y = Div(x, c) })",
                    {{"x", {300, 20, -30, 40}}, {"w", {2}}}) == Near(1.9685, 1e-3));
  CHECK(bench.First(R"((float16[1,8] x) => (float16[] y) {
    mean = ReduceMean<axes = [-1]>(x)  d = Sub(x, mean)  a = Mul(d, d)
    b = ReduceMean<axes = [-1]>(a)  c = Sqrt(b)  y = Div(d, c) })",
                    {{"x", {600, 1, -2, 3, 0, 2, -1, 4}}}) == Near(2.6456, 1e-3));
  CHECK(bench.First(
            "(float16[1,4] x, float16[1,4] w) => (float16[] y) { a = Add(x, w)  y = Softmax(a) }",
            {{"x", {-20, -21, -22, -23}}, {"w", {-65504}}}) == Near(0.6439, 1e-3));
  CHECK(bench.First(
            "(float16[1,64] x, float16[64,1] w) => (float16[] y) { y = Gemm<alpha = 0.125>(x, w) }",
            {{"x", {40}}, {"w", {40}}}) == 12800);
  CHECK(bench.First(R"((float16[1,64,1] x, float16[1,64,1] w, float16[1] wb) => (float16[] y) {
    y = Conv(x, w, wb) })",
                    {{"x", {40}}, {"w", {40}}, {"wb", {-64000}}}) == 38400);
}

TEST_CASE("a weight that is worked out from halves is not rounded") {
  CHECK(Bench().First(R"((float16[1,1] x, float16[1,1] w) => (float16[] y) {
    a = Mul(w, w)  y = MatMul(x, a) })",
                      {{"x", {0.125}}, {"w", {320}}}) == 12800);
}

TEST_CASE("a Cast to halves rounds, even where floats follow") {
  CHECK(Bench().Run("(float[2] x) => (float[] y) { a = Cast<to = 10>(x)  y = Cast<to = 1>(a) }",
                    {{"x", {2049, 1e5}}}) == Numbers{2048, HUGE_VAL});
}

TEST_CASE("a result that fits is not lost to what overflows on the way") {
  Bench bench;
  const auto of = [&](const char* type, const char* call, const Numbers& x) {
    return bench.First(fmt::format("({0}[1,1,100] x) => ({0}[] y) {{ y = {1} }}", type, call),
                       {{"x", x}});
  };
  CHECK(of("int32", "ReduceMean(x)", {1e8}) == 1e8);
  CHECK(of("int64", "ReduceMean(x)", {0x1p62}) == 0x1p62);
  CHECK(of("int32", "ReduceL2(x)", {1e5}) == 1e6);
  CHECK(of("float", "Cosh(x)", {88.9F}) == Near(std::cosh(88.9F + 0.0)));
  CHECK(of("float", "Sinh(x)", {-88.9F}) == Near(std::sinh(-88.9F + 0.0)));
  for (const char* mean : {"ReduceMean(x)", "GlobalAveragePool(x)", "Mean(x, x)",
                           "AveragePool<kernel_shape = [4]>(x)"})
    CHECK(of("float", mean, {3e38}) == Near(3e38));
  CHECK(of("float", "ReduceL2(x)", {1e30}) == Near(1e31));
  CHECK(of("float", "ReduceL2(x)", {1e-30}) == Near(1e-29));
  CHECK(of("float", "LpPool<kernel_shape = [4]>(x)", {1e30}) == Near(2e30));
  CHECK(of("float", "ReduceLogSum(x)", {1e38}) == Near(std::log(1e40)));
  CHECK(of("float", "ReduceProd(x)", {0x1p100, 0x1p100, 0x1p-100, 0x1p-100}) == 1);
}

TEST_CASE("a norm is right for a row that is constant, or vast") {
  Bench bench;
  for (const auto& [node, channels] :
       {std::pair{"LayerNormalization", 384}, {"InstanceNormalization", 1}}) {
    const std::string text = fmt::format(
        "(float[1,1,384] x, float[{}] w) => (float[] y) {{ y = {}(x, w, w) }}", channels, node);
    CHECK(bench.Run(text, {{"x", {987.6}}, {"w", {1}}}) == Numbers(384, 1));
    CHECK(bench.First(text, {{"x", {1e30, -1e30}}, {"w", {1}}}) == Near(2));
  }
}

TEST_CASE("a bias does not wrap the sums of a quantised layer") {
  Bench bench;
  const auto layer = [&](const char* data, const char* weight, const char* product) {
    return bench.Run(
        fmt::format(
            R"((uint8[{}] x, uint8[{}] w, float ws, uint8 wz, float[2] wb, float wstep) => (uint8[] y) {{
          a = DequantizeLinear(x, ws, wz)  b = DequantizeLinear(w, ws, wz)
          c = {}(a, b, wb)  y = QuantizeLinear(c, wstep, wz) }})",
            data, weight, product),
        {{"x", {255}},
         {"w", {255}},
         {"ws", {0x1p-10}},
         {"wz", {0}},
         {"wb", {1000, 0}},
         {"wstep", {16}}});
  };
  CHECK(layer("1,18432", "18432,2", "Gemm") == Numbers{134, 71});
  CHECK(layer("1,2048,3,3", "2,2048,3,3", "Conv") == Numbers{134, 71});
}

TEST_CASE("a power, a quotient and a root that are whole are exact") {
  Bench bench;
  for (const char* type : {"float", "int32"}) {
    CHECK(bench.Run(
              fmt::format(
                  "({}[6] x, float[6] z) => (int32[] y) {{ a = Pow(x, z)  y = Cast<to = 6>(a) }}",
                  type),
              {{"x", {2, 10, -7, 13, 49, 81}}, {"z", {15, 3, 1, 1, 0.5, 0.25}}}) ==
          Numbers{32768, 1000, -7, 13, 7, 3});
  }
  for (const char* call : {"Div(a, x)", "Sqrt(a)"}) {
    CHECK(bench.Run(fmt::format("(float[4000] x) => (float[] y) {{ a = Mul(x, x)  y = {} }}", call),
                    {{"x", Counting(4000, 1)}}) == Counting(4000, 1));
  }
}

TEST_CASE("a constant exponent gives the power that any other does") {
  Bench bench;
  const auto power = [&](double exponent, const Numbers& x) {
    return bench.Run("(float[2] x, float w) => (float[] y) { y = Pow(x, w) }",
                     {{"x", x}, {"w", {exponent}}});
  };
  CHECK(power(-0.5, {-0., -HUGE_VAL}) == Numbers{HUGE_VAL, 0});
  CHECK(power(0.75, {16, -HUGE_VAL}) == Numbers{8, HUGE_VAL});
  CHECK(power(-2, {10, -4}) == Numbers{0.01F, 0.0625});
}

TEST_CASE("a long sum does not drift", "[slow]") {
  Bench bench;
  CHECK(bench.First("(float[1,1080,1920,3] x) => (float[] y) { y = ReduceMean<axes = [1,2]>(x) }",
                    {{"x", {235}}}) == Near(235, 2e-6));
  CHECK(bench.First("(float[4000000] x) => (float[] y) { y = ReduceSum(x) }", {{"x", {0.1}}}) ==
        Near(4e5, 2e-6));
  CHECK(bench.First("(float[1,1000000] x, float[1000000,1] w) => (float[] y) { y = MatMul(x, w) }",
                    {{"x", {0.1}}, {"w", {1}}}) == Near(1e5, 1e-4));
}

TEST_CASE("no rewrite reads an operand that its operator ignores") {
  CHECK(Bench().Run(
            R"((float[1,2] x, float[2,2] w, float[2] wc, float[2] w1, float[2] w0) => (float[] y) {
      a = Gemm<beta = 0.0>(x, w, wc)  y = BatchNormalization<epsilon = 0.0>(a, w1, w0, w0, w1) })",
            {{"x", {1, 2}},
             {"w", {1, 0, 0, 1}},
             {"wc", {NAN, HUGE_VAL}},
             {"w1", {1}},
             {"w0", {0}}}) == Numbers{1, 2});
}

TEST_CASE("Resize keeps its corners and breaks its ties as other runtimes do") {
  Bench bench;
  CHECK(bench.Run(R"((float[1,7] x, float[2] w) => (float[] y) {
      y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , w) })",
                  {{"x", Counting(7)}, {"w", {1, 0.5}}}) == Numbers{0, 3, 6});
  const auto nearest = [&](const char* mode) {
    return bench.Run(fmt::format(R"((float[20] x, int64[1] w) => (float[] y) {{
      y = Resize<nearest_mode = "{}">(x, , , w) }})",
                                 mode),
                     {{"x", Counting(20)}, {"w", {6}}});
  };
  CHECK(bench
            .Run(R"((float[5] x, float[1] w) => (float[] y) { y = Resize<nearest_mode = "ceil",
      coordinate_transformation_mode = "half_pixel_symmetric">(x, , w) })",
                 {{"x", Counting(5)}, {"w", {2.5}}})
            .at(8) == 3);
  CHECK(nearest("round_prefer_ceil") == Numbers{1, 5, 8, 11, 15, 18});
  CHECK(nearest("round_prefer_floor") == Numbers{1, 4, 8, 11, 14, 18});
}

TEST_CASE("a flat image stays flat when it is resized") {
  Bench bench;
  for (const char* mode : {"linear", "cubic"}) {
    CHECK(bench.Run(fmt::format(R"((float[7,7] x, int64[2] w) => (float[] y) {{
      y = Resize<mode = "{}">(x, , , w) }})",
                                mode),
                    {{"x", {255}}, {"w", {23}}}) == Numbers(529, 255));
  }
}

TEST_CASE("zero times an infinity or NaN is NaN") {
  CHECK(Bench().Run("(float[3] x, float w) => (bool[] y) { a = Mul(x, w)  y = IsNaN(a) }",
                    {{"x", {1, HUGE_VAL, NAN}}, {"w", {0}}}) == Numbers{0, 1, 1});
}

TEST_CASE("a quantised product may be too deep for an int32") {
  Bench bench;
  for (const char* product : {"QLinearMatMul", "QLinearConv"}) {
    const char* weight = std::string(product) == "QLinearConv" ? "1,1,40000" : "40000,1";
    CHECK(
        bench.First(
            fmt::format(
                R"((uint8[1,1,40000] x, uint8[{}] w, float ws, uint8 wz, float wstep) => (uint8[] y) {{
      y = {}(x, ws, wz, w, ws, wz, wstep, wz) }})",
                weight, product),
            {{"x", {255}}, {"w", {255}}, {"ws", {0.001}}, {"wz", {0}}, {"wstep", {20}}}) == 130);
  }
}

TEST_CASE("strict maths keeps a rounding to halves, in an epilogue or by itself") {
  const Lavapipe lavapipe;
  Rig rig(GENERATE(as<std::string>(), "", "vulkan"));
  for (const char* first : {"MatMul", "Mul"}) {
    OnnxGraph graph = ParseModel(fmt::format(R"((float[1,1] x, float[1,1] w) => (float[] y) {{
      s = {}(x, w)  half = Cast<to = 10>(s)  wide = Cast<to = 1>(half)  y = Sub(s, wide) }})",
                                             first));
    Freeze(graph, "w", TensorOf(Element::kF32, {2}, {1, 1}));
    const Tensors inputs = {{"x", TensorOf(Element::kF32, {1024.25}, {1, 1})}};
    CHECK(ValuesOf(RunCompiled(rig, graph, inputs, Math::kStrict).at("y")) == Numbers{0.5});
  }
}

TEST_CASE("bytes that are dequantised to halves give halves") {
  Rig rig;
  const OnnxGraph graph = ParseModel(R"((uint8[1,1,4,4] x) => (float16[] y) {
    step = Constant<value = float {0.5}>()  reals = DequantizeLinear<output_dtype = 10>(x, step)
    y = MaxPool<kernel_shape = [2, 2]>(reals) })",
                                     23);
  const Tensors inputs = RandomInputs(graph);
  const Tensors outputs = RunCompiled(rig, graph, inputs);
  CHECK(outputs.at("y").element == Element::kF16);
  CheckClose(outputs, RunInterpreted(graph, inputs));
}

}  // namespace
}  // namespace tiletune::model
