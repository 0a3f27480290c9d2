// model edit, with ONNX Runtime as the judge of what it writes.

#include "tests/support/model_commands.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

using nlohmann::json;

const std::string kEdit = "model edit model.onnx -o out.onnx ";

const std::string kTwoHeads = R"(
  (float[n,2,3] x, float[1] unused, float[1] z) => (float[n,2,3] y, float[n,2,3] other) {
    a = Neg(x)  y = Abs(a)  other = Add(x, z) })";

Words NamesOf(const json& ports) {
  Words names;
  for (const json& port : ports) names.push_back(port["name"]);
  return names;
}

TEST_CASE("edits apply in their order, and names and descriptions reach the package") {
  const Sandbox sandbox;
  WriteModel(kTwoHeads);
  const std::string odd = "in:0, \"é\"=1";
  const json edited = TiletuneJson(kEdit + "--erase unused --rename y a --erase other --erase z",
                                   {"--rename", "x", odd, "--describe", odd, "-- what <it> is",
                                    "--rename", "a", "x", "--describe-model", "Two\nlines"});
  CHECK(NamesOf(edited["inputs"]) == Words{odd});
  CHECK(NamesOf(edited["outputs"]) == Words{"x"});
  const Tensors inputs = {{odd, Floats({1, -2, 3, -4, 5, -6}, {1, 2, 3})}};
  CHECK(ValuesOf(RunInOnnxRuntime("out.onnx", inputs).at("x")) == Numbers{1, 2, 3, 4, 5, 6});

  TiletuneJson("model compile out.onnx --dim n=1 -o out.ttpkg");
  const json model = TiletuneJson("model info out.ttpkg")["models"][0];
  CHECK(model["description"] == "Two\nlines");
  CHECK(model["inputs"][0]["description"] == "-- what <it> is");
}

TEST_CASE("inputs and outputs are transposed and split, in old opsets and new") {
  const Sandbox sandbox;
  WriteOnnx(ParseModel("(float[n,2,3] x) => (float[n,2,3] y) { y = Neg(x) }", GENERATE(7, 13, 18)),
            "model.onnx");
  const json edited = TiletuneJson(kEdit +
                                   "--transpose x 2,0,1 --split x axis=-1,parts=2 "
                                   "--transpose y nhw:wnh --split y axis=0,sizes=1/2");
  CHECK(edited["inputs"][1]["shape"] == json{3, "n", 1});
  const Tensors inputs = {{"x_0", Floats({1, 2, 3}, {3, 1, 1})},
                          {"x_1", Floats({4, 5, 6}, {3, 1, 1})}};
  const Tensors expected = {{"y_0", Floats({-1, -4}, {1, 1, 2})},
                            {"y_1", Floats({-2, -5, -3, -6}, {2, 1, 2})}};
  CheckClose(RunInOnnxRuntime("out.onnx", inputs), expected);
  model::OnnxGraph graph = model::ReadOnnx("out.onnx");
  SetDims(graph, {{"n", 1}});
  Rig rig;
  const model::Compilation compiled = CompileFor(rig, graph);
  CHECK(compiled.compiled.program.steps.size() <= 3);
  CheckClose(RunCompiled(rig, compiled, inputs), expected);
}

TEST_CASE("conversions are removed from the edges, one layer after another") {
  const Sandbox sandbox;
  WriteModel(R"((double[n,3] x) => (float[3,n] y) {
    scale = Constant<value = float {0.5}>()  zero = Constant<value = int8 {-3}>()
    a = Cast<to = 1>(x)  b = QuantizeLinear(a, scale, zero)  c = Identity(b)
    d = DequantizeLinear(c, scale, zero)  y = Transpose(d) })");
  CheckRefused(kEdit + "--remove quantize", "no QuantizeLinear reads an input or makes an output");
  CheckRefused(kEdit + "--remove b", "it is not at an edge");
  CheckRefused(kEdit + "--remove c", "it is a Identity, and only these can go");
  const json edited =
      TiletuneJson(kEdit + "--remove Cast --remove b --remove transpose --remove dequantise");
  for (const json& port : {edited["inputs"][0], edited["outputs"][0]}) {
    CHECK(port["type"] == "int8");
    CHECK(port["shape"] == json{"n", 3});
    CHECK(port["description"] == "Quantised with scale 0.5 and zero point -3.");
  }
  const Tensor bytes = TensorOf(Element::kI8, {1, -2, 3}, {1, 3});
  CheckClose(RunInOnnxRuntime("out.onnx", {{"x", bytes}}), {{"y", bytes}});
}

TEST_CASE("a quantised edge keeps its scale through a crop, and takes no camera") {
  const Sandbox sandbox;
  WriteModel(R"((float[1,3,h,8] x, float[2,3,3,3] w) => (float16[1,2,k,6] y) {
    scale = Constant<value = float {0.5}>()
    a = QuantizeLinear(x, scale)  b = DequantizeLinear(a, scale)  c = Conv(b, w)  y = Cast<to = 10>(c) })");
  CHECK(TiletuneJson(kEdit + "--remove cast")["outputs"][0]["type"] == "float32");
  const std::string remove = kEdit + "--dim h=8 --remove quantize ";
  CheckRefused(remove + "--camera x nv12,range=full,divisor=255", "keep its QuantizeLinear");
  CHECK_THAT(TiletuneJson(remove + "--crop x max=9x9")["inputs"][0]["description"].dump(),
             Says("scale 0.5"));
  CHECK(TiletuneJson(remove + "--remove dequantize")["inputs"][0]["description"] == "");
  WriteFile("weights.data", "kept");
  CheckRefused("model edit model.onnx -o weights.data --rename x z", "not a model");
}

TEST_CASE("a conversion that others depend on stays, with the reason") {
  const Sandbox sandbox;
  WriteModel(
      R"((float[2] x, float[2] v, float s) => (int32[2] a, float[2] b, uint8[2] q, double[2] e) {
    n = Neg(x)  a = Cast<to = 6>(n)  b = Cast<to = 1>(a)
    p = QuantizeLinear(v, s)  q = Identity(p)  c = Cast<to = 10>(x)  d = Abs(c)  e = Cast<to = 11>(d) })");
  CheckRefused(kEdit + "--remove a", "'a' has other users, such as Cast 'b'");
  CheckRefused(kEdit + "--remove b", "already the output 'a'");
  CheckRefused(kEdit + "--remove c", "'x' has other users, such as Neg 'n'");
  CheckRefused(kEdit + "--remove quantize", "'s' is not a constant");
  const Finished finished = Tiletune(kEdit + "--remove cast");
  CHECK_THAT(finished.out, Says("removed Cast 'e', so 'e' is float16 [2]"));
  CHECK_THAT(finished.err, Says("Cast 'a' stays") && Says("Cast 'c' stays"));
}

TEST_CASE("an edit that cannot be made says what to change, and writes nothing") {
  const Sandbox sandbox;
  WriteModel(R"((float[1,3,h,4] x, float[1,3,4,4] v, float[1,3,3,3] c, float[1,1,4,4] g)
    => (float[] y, float[] k, float[] l, float[] m) { y = Neg(x) k = Neg(v) l = Neg(c) m = Neg(g) })");
  for (const auto& [edit, reason] : std::vector<std::pair<std::string, std::string>>{
           {"--json", "no edit is given"},
           {"--rename q r", "its inputs (x, v, c, g"},
           {"--rename x y", "already has a 'y'"},
           {"--rename x", "--rename"},
           {"--erase x", "Neg 'y' reads it"},
           {"--erase y --erase k --erase l --erase m", "the last output"},
           {"--transpose x 0,1,1,2", "name each of its 4 axes once"},
           {"--transpose x nchw:nhwq", "name each of its 4 axes once"},
           {"--split x axis=2,parts=2", "--dim h=N"},
           {"--split x axis=1,parts=2", "3 is not 2 equal parts"},
           {"--split x axis=1,sizes=1/1", "add up to 3"},
           {"--split x axis=4,parts=2", "from -4 to 3"},
           {"--camera x nv12", "--dim h=N"},
           {"--camera c nv12", "add layout=nchw"},
           {"--camera g nv12", "use grey"},
           {"--camera v nv12", "add range=full"},
           {"--camera v yuyv", "use nv12 or nv21 or grey"},
           {"--camera v range=full", "name the format first"},
           {"--camera v nv12,range=full,stride=3", "from 4 to"},
           {"--camera v nv12,range=full,mean=1/2", "give one, or one for each"},
           {"--camera v nv12,range=full,std=0", "must not be 0"},
           {"--camera v nv12,range=full,size=4", "no option 'size'"},
           {"--crop v filter=nearest", "max=WIDTHxHEIGHT"},
           {"--crop v max=8x8,pad=mirror", "'mirror' is not a number"},
           {"--crop v max=8x8 --rename v u --camera u nv12", "takes frames already"},
           {"--dim y_dim0=2", "no input has a dimension named 'y_dim0'"},
           {"--dim h=1..8", "holds no bounds"},
           {"--remove relu", "no node has that name"}})
    CheckRefused(kEdit + edit, reason);
  CHECK(sandbox.Files() == Words{"model.onnx"});
}

TEST_CASE("a name that would leave an invalid file is refused") {
  const Sandbox sandbox;
  WriteModel(R"((float[2] x, bool c, string[2] s) => (float[] y, float[] z, string[2] t) {
    y = Neg(x)  t = Identity(s)
    z = If(c) <then_branch = a () => (float[2] inner) { inner = Neg(y) },
               else_branch = b () => (float[2] other) { other = Abs(y) }> })");
  CheckRefused(kEdit + "--rename x inner", "already has a 'inner'");
  CheckRefused(kEdit + "--rename s text", "has type string");
}

}  // namespace
}  // namespace tiletune
